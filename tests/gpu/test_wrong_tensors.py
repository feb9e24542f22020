"""Wrong devices and dtypes, forked workers and DDP's ranks, on a real GPU."""

import pytest

from tests.support.kernel import Kernel
from tests.support.ports import free_port
from tests.support.tensors import cases, check_work, finding_under
from tests.support.work import work

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("tensors"))
    kernel.run("%load_ext gpudoc")
    yield kernel
    kernel.close()


@pytest.mark.long
def test_each_case_gets_its_line_and_a_fix_that_works(shared):
    """In one test, since each of pytest's workers would import the libraries anew."""
    missed, every = {}, [*cases("device"), *cases("dtype"), *cases("workers")]
    # The others run on the CPU too, so a sample shows that a GPU's messages are read as well.
    for case in (each for number, each in enumerate(every) if each.needs or number % 6 == 0):
        try:
            case.check(shared, "cuda")
        except (AssertionError, KeyError, ValueError) as error:
            missed[case.name] = repr(error)
    assert missed == {}


@pytest.mark.parametrize(
    "name",
    [
        "device-layers-in-a-list",
        "device-unregistered-buffer",
        "device-optimizer-state",
        "dtype-float64",
        "fork-cuda-in-dataset",
    ],
)
def test_a_notebook_gets_its_line_and_a_fix_that_works(shared, name):
    check_work(shared, name, "cuda")


def test_a_check_before_notebook_launcher(start_kernel):
    as_written = work("fork-notebook-launcher")
    notebook = as_written.edited("29655", str(free_port()))
    kernel = start_kernel()
    finding = finding_under(kernel, notebook.play(kernel, until=4)[4])
    assert notebook.is_blamed_by(finding)
    assert "Restart the kernel" in finding["fix"]
    assert "move it into `train`" in finding["fix"]
    kernel = start_kernel()
    # The first kernel still holds its port.
    fixed = as_written.edited("29655", str(free_port())).edited("\ndescribe()", "")
    results = fixed.play(kernel, until=4)
    assert (results[4].error, kernel.faults()) == (None, [])


@pytest.mark.parametrize(
    ("name", "port", "says", "old", "new"),
    [
        ("ddp-unused-parameter", "29661", "`self.pooler` got no gradient", None, None),
        ("ddp-uneven-batches", "29662", "Rank 0 has 11 batches, but rank 1 has 10", "168", "160"),
    ],
)
def test_ranks(start_kernel, name, port, says, old, new):
    kernel = start_kernel()
    notebook = work(name).edited(port, str(free_port())).edited("seconds=12", "seconds=6")
    # Without this, NCCL's watchdog waits a minute for a dump before it ends the job.
    kernel.run("%env TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC=100")
    shown = notebook.play(kernel)[3].shown
    (line,) = (number for place, number in notebook.blame if place == "train.py")
    assert says in shown
    assert f"train.py line {line} " in shown
    old = old or "self.pooler = nn.Linear(16, 16)"
    new = new or f"{old}.requires_grad_(False)"
    assert name == "ddp-uneven-batches" or new in shown
    fixed = notebook.edited(old, new).edited("seconds=6", "seconds=60").play(kernel)[3]
    assert (fixed.error, "✖" in fixed.shown) == (None, False)
