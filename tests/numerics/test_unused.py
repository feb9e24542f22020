"""A model on the CPU, in a real kernel beside the stand-in driver's GPU."""

import pytest

from tests.support import nan, unused
from tests.support.kernel import needs, place
from tests.support.work import work

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("numerics"),
    needs("torch", "transformers", "lightning"),
]

# The installed torch counts as a CUDA build, and a cell as long after one turn of its loop.
DOUBLES = """
from jupyter_gpudoc.sources.trace.unused import look
cannot_run, look._cannot_run = look._cannot_run, lambda build, machine: False
measured = {}
def busy():
    yield
    tracer, activity = current.tracer, "backward" if torch.is_grad_enabled() else "forward"
    site = tracer.here().callers[0]._replace(callers=tracer.here().callers[1:])
    long_run(site, activity, **measured)
"""
FORGET = "current.tracer.watcher(UnusedWatcher)._look = None"


@pytest.fixture(scope="module")
def kernel(shared_kernel):
    shared_kernel.run("import os, lightning; from transformers import BertModel")
    shared_kernel.run(f"{unused.SET_UP}really_busy = busy{unused.LONG_RUN}{DOUBLES}")
    return shared_kernel


@pytest.mark.parametrize("name", unused.MISTAKES)
def test_a_mistake_gets_its_line(kernel, name):
    case = unused.MISTAKES[name]
    result, (finding,) = nan.run(kernel, case.code.strip())
    assert case.title in finding["title"]
    assert case.fix in finding["fix"]
    assert place(finding, "cause") == (result.count, case.line)


@pytest.mark.parametrize("name", unused.MEANT)
def test_work_that_belongs_on_the_cpu_is_quiet(kernel, name):
    result = kernel.run(unused.MEANT[name].strip())
    assert result.shown == ""


@pytest.mark.parametrize(
    "setting", ["STANDIN_OTHER_MIB='15500'", "STANDIN_COMPUTE_MODE='2'", "CUDA_VISIBLE_DEVICES=''"]
)
def test_a_gpu_that_is_full_or_closed_is_not_offered(kernel, setting):
    kernel.run(f"os.environ.update({setting})")
    result = kernel.run(
        "idle = wide()\nwith torch.no_grad():\n    for _ in busy(): idle(torch.ones(512))"
    )
    kernel.run(f"del os.environ['{setting.partition('=')[0]}']")
    assert "gpu-unused" not in result.shown


@pytest.mark.parametrize(("allocations", "is_found"), [(0, True), (50, False), (None, False)])
def test_the_drivers_figure_for_the_cell_before_hides_nothing(kernel, allocations, is_found):
    kernel.run(f"measured.update(gpu=GpuUse(0, 14, 14), allocations={allocations})")
    result = kernel.run("following = wide()\ntrain(following)")
    kernel.run("measured.clear()")
    assert ("gpu-unused" in result.shown) == is_found


def test_a_default_is_blamed_on_the_call(kernel):
    notebook = work("unused-model-on-cpu").edited(", torch.cuda.get_device_name()", "")
    notebook = notebook.edited("while time.time() - t < 8", "for _ in busy()").edited(
        "8, 128", "1, 2"
    )
    kernel.run(notebook.cells[0])
    result, (finding,) = nan.run(kernel, notebook.cells[1])
    assert place(finding, "cause") == (result.count, 2)
    assert finding["locations"][0]["replacement"] == 'fit(model, device="cuda")'


def test_a_long_cell_on_a_cpu_build_is_told_so(kernel):
    kernel.run("doubles = busy, look._cannot_run; busy, look._cannot_run = really_busy, cannot_run")
    cell = (
        "best = 'cuda' if torch.cuda.is_available() else 'cpu'\nlong = wide().to(best)\ntrain(long)"
    )
    result, (finding,) = nan.run(kernel, cell)
    kernel.run("busy, look._cannot_run = doubles")
    assert place(finding, "cause") == (result.count, 1)
    assert "is a CPU-only build" in finding["explanation"]
    assert "pip install torch==" in finding["fix"]


@pytest.mark.parametrize(("gpus", "found"), [("1", 1), ("2", 0), ("0", 0)])
def test_a_list_that_names_no_gpu_is_a_mistake_at_once(kernel, gpus, found):
    kernel.run(f"os.environ['STANDIN_GPUS'] = '{gpus}'; {FORGET}")
    hide, train = work("unused-gpu-hidden").cells
    hidden, trained = kernel.run(hide), kernel.run(train)
    assert ("gpu-unused" in trained.shown) == bool(found)
    if found:
        (finding,) = [each for each in kernel.faults() if each["code"] == "gpu-unused"]
        assert place(finding, "cause") == (hidden.count, 2)
        assert finding["locations"][0]["replacement"] == 'os.environ["CUDA_VISIBLE_DEVICES"] = "0"'
    kernel.run(
        f"del os.environ['CUDA_VISIBLE_DEVICES']; os.environ['STANDIN_GPUS'] = '1'; {FORGET}"
    )
