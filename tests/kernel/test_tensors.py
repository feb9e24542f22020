"""Wrong devices and dtypes in a real kernel. The meta device stands in for the GPU."""

import re

import pytest

from tests.support.jobs import wait_until
from tests.support.kernel import Kernel, needs
from tests.support.tensors import START, cases, check_work

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("tensors"),
    needs("torch", "transformers", "lightning"),
]

CASES = [
    pytest.param(case, device, id=case.name)
    for name, device in (("device", "meta"), ("dtype", "cpu"))
    for case in cases(name)
    if not case.needs
]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("tensors"))
    # Highlighted tracebacks would take a quarter of the time.
    kernel.run("%xmode Plain\n%env GLOO_SOCKET_IFNAME=lo\n%load_ext gpudoc")
    yield kernel
    kernel.close()


def failing(kernel, source, device="meta"):
    kernel.run(START.format(device=device))
    result = kernel.run(source, may_fail=True)
    assert result.error
    return result


def test_weights_that_were_never_loaded_are_not_blamed_on_the_input(shared):
    source = "with torch.device('meta'):\n    net = nn.Linear(2, 2)\nnet(torch.ones(1, 2))"
    shown = failing(shared, source, "cpu").shown
    assert ".to(" not in shown.partition("Fix:")[0]
    assert "is on the CPU" not in shown


@pytest.mark.parametrize(("case", "device"), CASES)
def test_a_case_gets_its_line_and_a_fix_that_works(shared, case, device):
    case.check(shared, device)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("device-layers-in-a-list", "meta"),
        ("device-unregistered-buffer", "meta"),
        ("dtype-float64", "cpu"),
    ],
)
def test_a_notebook_gets_its_line_and_a_fix_that_works(shared, name, device):
    check_work(shared, name, device)


@pytest.fixture
def one_rank(shared):
    shared.run(
        "import torch.distributed as dist\n"
        "dist.init_process_group('gloo', store=dist.HashStore(), rank=0, world_size=1)"
    )
    yield shared
    shared.run("torch.distributed.destroy_process_group()")


@pytest.mark.parametrize("case", cases("unused"), ids=lambda case: case.name)
def test_an_unused_parameter_gets_its_line_and_a_fix_that_works(one_rank, case):
    case.check(one_rank, "cpu")


@pytest.mark.parametrize(
    "source",
    [
        "nn.Linear(3, 2)(torch.ones(1, 4).double().float())",
        "{}['device']",
        "torch.ones(2).dtypes",
        "np.ones(2, int).__itruediv__(2)",
        "raise ValueError('the dtype of this device is not boolean')",
    ],
)
def test_an_ordinary_error_gets_nothing(shared, source):
    assert failing(shared, source).shown == ""
    assert shared.report()["notes"] == []


def test_none_of_the_users_code_runs_and_no_tensor_is_kept(shared):
    source = """\
import gc, sys, weakref
calls = []
class Spy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        calls.append(function.__name__)
        return super().__torch_function__(function, types, args, kwargs or {})
x = torch.ones(2, 2).double().as_subclass(Spy)
calls.clear()
x @ torch.ones(2, 2)
"""
    assert "`x` is float64" in failing(shared, source).shown
    assert shared.evaluate("calls") == ["matmul"]
    shared.run("held = weakref.ref(x); del x")
    shared.run("1 / 0", may_fail=True)
    # A sample that is under way holds the frames until it ends.
    wait_until(lambda: shared.evaluate("gc.collect() >= 0 and held() is None"), seconds=10)


def test_data_in_the_corrected_line_is_not_recorded(shared):
    result = failing(shared, "ages = torch.tensor([[71.25, 34.75]]).double()\nages @ torch.ones(2)")
    assert "`ages` is float64" in result.shown
    journals = "".join(each.read_text() for each in shared.state_folder.glob("*.jsonl"))
    # An event's time may have these digits in it.
    assert not re.search(r"\b71\.25\b", journals)
