"""Follows one pool, or the RAM, through a long cell. Once it grows steadily, finds out why.

Two looks at the user's variables, some seconds apart, show which of them grows. If none does, the
framework records where it allocates for a few seconds more.
"""

from dataclasses import replace

from jupyter_gpudoc.frameworks.allocator import HOST
from jupyter_gpudoc.model.events.growth import FaultEnded, MemoryGrew
from jupyter_gpudoc.model.events.memory import Allocation, Holder, Pool
from jupyter_gpudoc.model.memory_uses import OF_A_MODEL
from jupyter_gpudoc.sources.memory.holders import holdings_of
from jupyter_gpudoc.sources.memory.limits import pool_limit, ram_limit
from jupyter_gpudoc.sources.memory.roots import running_roots
from jupyter_gpudoc.sources.memory.trend import LEAST_GROWTH, Growth, Trend
from jupyter_gpudoc.sources.memory.walk import Walk
from jupyter_gpudoc.sources.trace.memory.lines import memory_by_line, record_stacks
from jupyter_gpudoc.sources.trace.memory.loops import final_items
from jupyter_gpudoc.sources.trace.memory.running import Running
from jupyter_gpudoc.sources.trace.memory.stores import trace
from jupyter_gpudoc.sources.trace.tracer import Tracer
from jupyter_gpudoc.sources.trace.watcher import Sample

LOOK_SECONDS, LONGEST_PAUSE = 10.0, 600.0
# Memory is level after this long with no new high and no growth. Growth is then sought less often.
LEVEL_AFTER_SECONDS, LEVEL_CHECK_SECONDS = 30.0, 5
# RAM that will be full this soon is looked at again at once, since no error will follow.
URGENT_SECONDS = 40.0
HORIZON_SECONDS = 24 * 3600
# A holder or a line explains the growth if it makes up this share.
EXPLAINS = 0.3
LEAST_BLOCKS = 4


class LeakWatch:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._trend = tracer, Trend()
        self._due, self._pause, self._checked = 0.0, LOOK_SECONDS, 0.0
        self._highest, self._rose_at = -LEAST_GROWTH, 0.0
        self._began: float | None = None
        self._last_seen = 0.0
        # The previous look's time and holders, and the framework that is recording for this watch.
        self._looked, self._holders = 0.0, dict[tuple[str, str], Holder]()
        self._recording = ""
        self._told: MemoryGrew | None = None
        self._is_closed = False

    def add(self, sample: Sample, level: int, pool: Pool | None) -> None:
        self._trend.add(sample.time, level, pool and pool.peak)
        if level >= self._highest + LEAST_GROWTH:
            self._highest, self._rose_at = level, sample.time
        period = LEVEL_CHECK_SECONDS if self.is_level(sample) else 1
        checked, self._checked = self._checked, sample.time
        if checked // period == sample.time // period:
            return
        if growth := self._trend.growth():
            if self.is_level(sample):
                # Sparse readings can creep through a step, and so show a rise that is not there.
                self._due = max(self._due, sample.time + LOOK_SECONDS)
            self._last_seen = sample.time
            self._began = self._began or sample.time - growth.seconds
            if sample.time >= self._due:
                self._examine(sample, growth, pool)
        elif self._began and sample.time - self._last_seen > 2 * LOOK_SECONDS:
            self._has_stopped(level)

    def is_level(self, sample: Sample) -> bool:
        return sample.time - max(self._rose_at, self._last_seen) > LEVEL_AFTER_SECONDS

    def close(self) -> None:
        """The cell has ended, and its forecast with it."""
        self._is_closed = True
        self._stop_recording()
        told, self._told = self._told, None
        if told:
            self._tracer.emit(replace(told, is_running=False, seq=0))

    def _stop_recording(self) -> None:
        recording, self._recording = self._recording, ""
        record_stacks(recording, on=False)

    def _has_stopped(self, level: int) -> None:
        self._stop_recording()
        self._began, self._looked = None, 0.0
        if (told := self._told) and level < told.peak + told.rate * (self._pause + LOOK_SECONDS):
            self._told = None
            self._tracer.emit(FaultEnded(of=told.seq, because="It has stopped growing."))
            self._tracer.announce()

    def _examine(self, sample: Sample, growth: Growth, pool: Pool | None) -> None:
        limit = pool_limit(pool, self._tracer.state) if pool else ram_limit(growth.level)
        self._due = sample.time + self._pause
        if limit is None or (limit.size - growth.peak) / growth.rate > HORIZON_SECONDS:
            return
        event = MemoryGrew(
            site=sample.site,
            device=pool and pool.device,
            framework=pool.framework if pool else "",
            limit=limit.size,
            limited_by=limit.name,
            **growth._replace(seconds=sample.time - (self._began or 0))._asdict(),
        )
        if (told := self._told) and told.has_cause:
            event.holder, event.final_items = told.holder, told.final_items
            event.lines, event.trains = told.lines, told.trains
        has_compared = self._look(sample, event)
        if self._is_closed:  # The cell ended during the look.
            self._stop_recording()
        elif has_compared:
            self._told = event
            self._tracer.emit(event)
            self._tracer.announce()
            if not self._recording and event.seconds > 1.5 * LOOK_SECONDS:
                self._pause = min(2 * self._pause, LONGEST_PAUSE)
        if event.seconds_left < URGENT_SECONDS and pool is None and not event.has_cause:
            self._due = sample.time + 2
        elif self._recording:
            self._due = sample.time + LOOK_SECONDS / 2

    def _look(self, sample: Sample, event: MemoryGrew) -> bool:
        """Fills in the event's cause. False at the first look, which has nothing to compare."""
        tracer, place = self._tracer, HOST if event.device is None else event.device
        roots = running_roots(frame for frame, _ in sample.frames)
        found = holdings_of(Walk(roots, on_host=place == HOST, is_running=True))
        holders = {(h.name, h.function): h for h in found.holders if h.device in (place, None)}
        earlier, self._holders = self._holders, holders
        looked, self._looked = self._looked, sample.time
        if not looked:
            return False
        running = Running(tracer, sample.frames, sample.site)
        needed = EXPLAINS * event.rate * (sample.time - looked)
        event.trains = bool(event.trains or running.trains)
        gains = {
            key: each.size - (earlier[key].size if key in earlier else 0)
            for key, each in holders.items()
        }
        for key in sorted(gains, key=lambda key: -gains[key]):
            holder, before = holders[key], earlier.get(key)
            has_more = before is not None and holder.items > before.items
            # A graph cannot be measured while it is in use, nor all of a very long list.
            is_unmeasured = holder.is_attached or holder.variable in found.cut_short
            if gains[key] >= needed or (is_unmeasured and (has_more or not holder.items)):
                holder = trace(holder, running)
                if holder.store or any(use in OF_A_MODEL for use, _ in holder.uses):
                    event.holder, event.final_items = holder, final_items(holder, roots, running)
                    break
        if self._recording:
            event.lines = () if event.holder else self._lines(event, needed)
            self._stop_recording()
        elif event.trains and not (event.holder or event.lines or self._told):
            self._recording = event.framework * record_stacks(event.framework, on=True)
        return True

    def _lines(self, event: MemoryGrew, needed: float) -> tuple[Allocation, ...]:
        lines = (
            each for each in memory_by_line(self._tracer.locator) if each.device == event.device
        )
        kept = [each for each in lines if each.blocks >= LEAST_BLOCKS][:2]
        return tuple(kept) if sum(each.size for each in kept) >= needed else ()
