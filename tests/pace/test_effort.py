"""How often a long run is sampled and the driver is asked, on a clock that the test moves."""

import random
import time
from contextlib import closing, nullcontext
from types import FunctionType, SimpleNamespace

import pytest

from jupyter_gpudoc.model.events.memory import Pool
from jupyter_gpudoc.model.events.pace import GpuUse
from jupyter_gpudoc.model.idling import MAJOR_SHARE
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.model.units import MIB
from jupyter_gpudoc.sources.trace.memory import run as memory
from jupyter_gpudoc.sources.trace.memory.leaks import LeakWatch
from jupyter_gpudoc.sources.trace.pace import run as pace
from jupyter_gpudoc.sources.trace.pace.gpu_use import GpuGauge
from jupyter_gpudoc.sources.trace.pace.run import Run
from jupyter_gpudoc.sources.trace.pace.tally import Slice, joined
from jupyter_gpudoc.sources.trace.recorder import describe_process
from jupyter_gpudoc.sources.trace.schedule import CALM_TICK, longest_gap, next_tick
from jupyter_gpudoc.sources.trace.tracer import Tracer
from jupyter_gpudoc.sources.trace.watchers.long_lines import LongLineWatcher
from jupyter_gpudoc.sources.trace.watchers.pace import PaceWatcher
from jupyter_gpudoc.sources.trace.watchers.sampler import Sampler


@pytest.fixture
def tracer(tmp_path):
    tracer = Tracer(describe_process(), tmp_path)
    with closing(tracer.recorder):
        yield tracer


def inside(module):
    """A function of that module, which calls what it is given."""
    return FunctionType((lambda call, given: call(given)).__code__, {"__name__": module})


# A thread never wakes on the dot.
LATE = 1e-4
TRAINING, LOADING = inside("torch.optim.sgd"), inside("tensorflow.python.data.ops.iterator_ops")


class Loop:
    """A run that is sampled as often as it asks. It keeps every summary that the run makes."""

    def __init__(self, tracer, monkeypatch):
        monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: 0, time=time.time))
        self.now = 0
        self.run = Run(tracer, self.now, None)
        self.dice, self.summaries = random.Random(0), []
        monkeypatch.setattr(GpuGauge, "read", lambda *_: GpuUse(0, self.busy, self.busy))
        monkeypatch.setattr(Run, "_journal", self._keep)

    def _keep(self, now):
        self.summaries.append(self.run._summary(now))

    def samples_a_second(self, seconds, *, waits, busy=10, step_seconds=None):
        self.busy, end, count = busy, self.now + seconds, 0
        while self.now < end:
            period, count = self.run.tick_seconds, count + 1
            self.now = next_tick(period, self.now, period == CALM_TICK) + LATE
            phase = self.now / step_seconds % 1 if step_seconds else self.dice.random()
            (LOADING if phase < waits else TRAINING)(self.run.tick, self.now)
        return count / seconds

    def is_held_back(self):
        return any(e.gpu.may_be_idle and e.share("loading") >= MAJOR_SHARE for e in self.summaries)


@pytest.fixture
def loop(tracer, monkeypatch):
    return Loop(tracer, monkeypatch)


@pytest.mark.parametrize(
    ("waits", "busy", "later"), [(0.15, 10, 1), (1, 95, 1), (0.5, 10, 8), (0.5, None, 8)]
)
def test_samples_are_fewer_while_no_finding_is_near(loop, waits, busy, later):
    assert loop.samples_a_second(14, waits=waits, busy=busy) == pytest.approx(8, abs=0.1)
    assert loop.samples_a_second(600, waits=waits, busy=busy) == pytest.approx(later, abs=0.5)


@pytest.mark.parametrize("step_seconds", [None, 1.002, 0.999, 0.501, 0.3337, 2.003])
def test_few_samples_do_not_make_a_small_wait_look_large(loop, step_seconds):
    loop.samples_a_second(900, waits=0.2, step_seconds=step_seconds)
    assert not loop.is_held_back()


@pytest.mark.parametrize("busy_before", [10, 95])
def test_a_slowdown_in_a_calm_run_is_seen_in_half_a_minute(loop, busy_before):
    loop.samples_a_second(300, waits=0, busy=busy_before)
    loop.samples_a_second(10, waits=0.9)
    assert not loop.is_held_back()
    loop.samples_a_second(20, waits=0.9)
    assert loop.is_held_back()
    loop.samples_a_second(30, waits=0, busy=busy_before)
    assert loop.run.tick_seconds == 1


def test_the_gpus_use_is_a_mean_over_time():
    def lasting(seconds, busy):
        return Slice({(None, "other", ""): seconds}, gpu=GpuUse(0, busy, busy))

    assert joined([lasting(4, 100), lasting(1, 0), lasting(0, 50)]).gpu == GpuUse(0, 80, 80)


def test_the_summary_soon_follows_a_calm_cell_to_its_next_statement(loop, tracer):
    tracer.statement = Site(cell=1, line=1)
    loop.samples_a_second(300, waits=0)
    tracer.statement = Site(cell=1, line=2)
    loop.samples_a_second(25, waits=0)
    assert loop.summaries[-1].site == tracer.statement


def test_the_thread_wakes_once_a_second_for_a_calm_run(loop, tracer, monkeypatch):
    monkeypatch.setattr(tracer, "guard", lambda *_: None)
    tracer.watchers = [kind(tracer) for kind in (Sampler, PaceWatcher, LongLineWatcher)]
    sampler, clock = tracer.watcher(Sampler), SimpleNamespace(monotonic=lambda: 100)
    sampler._ticking, sampler._forks, sampler._last = nullcontext(), [], time.monotonic()
    monkeypatch.setattr("jupyter_gpudoc.sources.trace.watchers.sampler.time", clock)
    assert sampler._step() == 0.5
    tracer.watcher(PaceWatcher)._run = loop.run
    assert sampler._step() == 0.125
    loop.samples_a_second(20, waits=0)
    pauses = [0]
    clock.monotonic = lambda: 100 + sum(pauses) + LATE * len(pauses)
    for _ in range(200):
        pauses.append(sampler._step())
    assert sum(pauses) == pytest.approx(200, rel=0.1)
    assert max(pauses) <= longest_gap(CALM_TICK, is_calm=True)


def follow_memory(tracer, monkeypatch, mib_at, seconds, is_calm=False):
    """The times of the readings, and those at which growth led to a look for its holder."""
    watch, sample, read, looked = LeakWatch(tracer), SimpleNamespace(time=0), [], []
    monkeypatch.setattr(watch, "_examine", lambda *_: looked.append(sample.time))
    while sample.time < seconds:
        read.append(sample.time)
        watch.add(sample, int(mib_at(sample.time) * MIB), None)
        period = CALM_TICK if watch.is_level(sample) else 0.25
        sample.time = next_tick(period, sample.time, is_calm) + LATE
    return read, looked


@pytest.mark.parametrize("step_seconds", [0.037, 0.31, 0.98, 3.3])
def test_level_memory_is_read_less_and_a_step_is_no_leak(tracer, monkeypatch, step_seconds):
    """A step within 1% of a second looks like growth even to four readings a second."""

    def mib_at(time):
        return 500 + 4000 * abs(time / step_seconds % 1 - 0.5)

    read, looked = follow_memory(tracer, monkeypatch, mib_at, 1200)
    assert not [time for time in looked if time > 60]
    assert len(read) < 3.5 * 1200


@pytest.mark.parametrize(
    ("rate", "old_peak", "within"), [(50, 0, 15), (50, 50_000, 30), (2, 0, 90), (0.2, 0, 600)]
)
def test_a_leak_that_begins_late_is_looked_into(tracer, monkeypatch, rate, old_peak, within):
    dice = random.Random(0)

    def mib_at(time):
        return old_peak * (time < 2) + 100 * dice.random() + rate * max(0, time - 300)

    read, looked = follow_memory(tracer, monkeypatch, mib_at, 300 + within, is_calm=True)
    assert len([time for time in read if 200 <= time < 300]) < 110
    assert looked
    assert looked[0] > 300


@pytest.mark.parametrize(
    ("reserved", "asked"),
    [(lambda _: 1, 4), (lambda second: 1 + second, 20), (lambda _: None, 20)],
    ids=["a steady pool", "a growing pool", "a pool that tells no size"],
)
def test_the_driver_is_asked_less_while_the_pools_stand_still(tracer, monkeypatch, reserved, asked):
    clock, calls = SimpleNamespace(time=100), []
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: clock.time))
    monkeypatch.setattr(memory, "contexts", lambda state: {0: "GPU-0"})
    monkeypatch.setattr(memory, "read_usage", lambda: calls.append(clock.time) or ())
    monkeypatch.setattr(
        memory, "read_pools", lambda _: ([Pool("torch", 0, None, reserved(clock.time))], {})
    )
    run = memory.Run(tracer)
    for clock.time in range(100, 120):
        run.tick(clock)
    assert len(calls) == asked
