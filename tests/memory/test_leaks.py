import pytest

from tests.support import leaks
from tests.support.kernel import needs
from tests.support.memory import DOUBLES

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("memory"), needs("torch")]

CELLS = {name: case.cells for name, case in leaks.LEAKS.items() if name != "RAM"} | leaks.HEALTHY


@pytest.mark.parametrize("name", CELLS)
def test_only_a_leak_is_shown_under_the_running_cell(kernel, name):
    kernel.run("from quick_clock import pause")
    leaks.check(kernel, leaks.start(kernel, CELLS[name], "cpu", 28), leaks.LEAKS.get(name))


def test_ram_is_watched_too(start_kernel):
    kernel, case = start_kernel(path=[DOUBLES]), leaks.LEAKS["RAM"]
    kernel.run(f"from quick_clock import pause{leaks.TICK.format(seconds=24)}")
    leaks.check(kernel, kernel.send(case.cells.strip()), case)


ENDS_DURING_A_LOOK = """
from jupyter_gpudoc.sources.trace.memory import leaks as watch
import quick_clock
running = watch.Running
def ending(*args):
    watch.Running = running
    quick_clock._watcher.cell_ended(None, None)
    ended.append(True)
    return running(*args)
watch.Running, ended, kept = ending, [], []
while not ended:
    kept.append(b"x" * 2_000_000)
    quick_clock.pause(0.25)
quick_clock._tracer.state.all(watch.MemoryGrew)
"""


def test_a_look_that_outlasts_its_cell_leaves_no_forecast(start_kernel):
    assert start_kernel(path=[DOUBLES]).run(ENDS_DURING_A_LOOK, timeout=60).value == "[]"
