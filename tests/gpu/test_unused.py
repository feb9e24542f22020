"""A model on the CPU beside a real GPU gets its line, and with its fix it uses the GPU."""

import re

import pytest

from tests.support import nan, unused
from tests.support.work import work

pytestmark = pytest.mark.gpu
ALLOCATIONS = (
    "def allocations(): return torch.cuda.memory_stats().get('allocation.all.allocated', 0)"
)


@pytest.mark.parametrize(
    ("name", "fix"),
    [("unused-gpu-hidden", 'to "0"'), ("unused-model-on-cpu", '`device="cuda"` to `fit`')],
)
@pytest.mark.long
def test_notebook(start_kernel, name, fix):
    notebook, kernel = work(name), start_kernel()
    notebook.play(kernel)
    (finding,) = kernel.faults()
    assert finding["code"] == "gpu-unused"
    assert notebook.is_blamed_by(finding)
    assert fix in finding["fix"]

    blamed, kernel = finding["locations"][0], start_kernel()
    notebook.edited(blamed["source"], blamed["replacement"]).play(kernel)
    assert kernel.evaluate("next(model.parameters()).is_cuda")
    assert "gpu-unused" not in [each["code"] for each in kernel.faults()]


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.long
def test_other_mistakes(start_kernel, half):
    kernel = start_kernel()
    kernel.run(unused.SET_UP + ALLOCATIONS)
    for name, case in list(unused.MISTAKES.items())[half::2]:
        kernel.run("\n".join(re.findall("(?m)^(?:from|import) .*", case.code)))
        before = kernel.evaluate("allocations()")
        try:
            nan.check(kernel, case, prefix="", code="gpu-unused")
        finally:  # pytest shows the samples if the test fails.
            print(kernel.evaluate("repr(vars(current.tracer.state.latest(TimeSpent)))"))
        assert kernel.evaluate("allocations()") > before + 20, name
