"""Samples one long cell, or a job, and journals what has changed."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from jupyter_gpudoc.model.events.order import ContextCreated
from jupyter_gpudoc.model.events.pace import GpuUse, Hardware, TimeSpent
from jupyter_gpudoc.model.idling import PATIENCE_SECONDS
from jupyter_gpudoc.model.series import GPU_USE
from jupyter_gpudoc.sources.trace.pace.closer_look import CloserLook
from jupyter_gpudoc.sources.trace.pace.collective_times import CollectiveTimer
from jupyter_gpudoc.sources.trace.pace.gpu_use import GpuGauge, count_allocations, read_hardware
from jupyter_gpudoc.sources.trace.pace.snapshot import take_snapshot
from jupyter_gpudoc.sources.trace.pace.tally import Slice, joined, moments, summary
from jupyter_gpudoc.sources.trace.schedule import CALM_TICK
from jupyter_gpudoc.sources.trace.threads import has_come_free
from jupyter_gpudoc.sources.trace.watcher import Sample

if TYPE_CHECKING:
    from mmap import mmap

    from jupyter_gpudoc.sources.trace.tracer import Tracer


class Tempo(NamedTuple):
    # The seconds between samples, between readings of the GPU, and before the first closer look.
    tick: float
    slice: float
    patience: float
    slices_kept: int


ALWAYS_ON, PROFILE = Tempo(0.125, 0.95, PATIENCE_SECONDS - 5, 20), Tempo(0.0125, 0.24, 0, 120)
# While no finding is near. Longer slices keep enough samples in a summary to judge by.
CALM = ALWAYS_ON._replace(tick=CALM_TICK, slice=3.5)
# A finding is near if waits take this share of all the slices, or that of the latest two.
NEAR_SHARE, SUDDEN_SHARE = 0.25, 0.75
# A summary is made after every few short slices, or each long one.
SUMMARY_EVERY = 5
# The journal gains a fixed number of summaries each time that a run's length doubles.
REFRESH_AFTER, CHANGES_PER_DOUBLING = 1.2, 4


class Run:
    def __init__(self, tracer: Tracer, began: float, board: mmap | None) -> None:
        self._tracer, self._id, self._began = tracer, tracer.state.seq, began
        self._profiled = "profile" in tracer.instruments.on
        self.tempo = PROFILE if self._profiled else ALWAYS_ON
        self._slices: list[Slice] = []
        self._open, self._look = Slice(), CloserLook(tracer, board)
        self._gauge = GpuGauge(patience=3 if self._profiled else 10)
        self._timer = CollectiveTimer(tracer)
        self._allocations = count_allocations(tracer.state.all(ContextCreated))
        self._sampled_at = self._sliced_at = time.monotonic()
        self._closed = self._changes = 0
        self._journalled_at = 0.0
        self._gist: Hashable = None
        self._hardware: Hardware | None = None
        # The main thread ends the run while the sampler may be in it.
        self._lock, self._ended = threading.Lock(), False

    @property
    def tick_seconds(self) -> float:
        return self.tempo.tick

    def tick(self, now: float) -> None:
        with self._lock:
            if self._ended:
                return
            sample = self._sample(now)
            if now - self._sliced_at < self.tempo.slice:
                return
            self._close_slice(now)
            if (gpu := self._slices[-1].gpu) and gpu.busy is not None:
                self._tracer.measure(GPU_USE, gpu.busy, sample)
            self._timer.tick(now - self._began)
            if now - self._began >= self.tempo.patience:
                recent = joined(self._slices[-ALWAYS_ON.slices_kept :])
                self._look.choose(recent)
                if not self._profiled:
                    self.tempo = CALM if self._is_calm(recent) else ALWAYS_ON
            # A profile's findings are shown with it, unless it runs for long.
            is_due = not self._profiled or now - self._began >= PATIENCE_SECONDS
            is_its_turn = self.tempo is CALM or self._closed % SUMMARY_EVERY == 0
            is_news = is_due and is_its_turn and self._journal(now)
        if is_news:
            self._tracer.announce()

    def end(self, now: float) -> None:
        self._ended = True
        if not has_come_free(self._lock):
            return
        if self._profiled and not self._slices:
            self._close_slice(now)
        if self._slices:
            spent = self._summary(now)
            spent.final = True
            self._tracer.emit(spent)
            self._timer.read(time.time())
        self._look.stop()

    def _is_calm(self, recent: Slice) -> bool:
        """After a change of statement, short slices soon push out those of the one before."""
        return not (
            len(recent.statements) > 1
            or recent.waits_beside_an_idle_gpu(NEAR_SHARE)
            or joined(self._slices[-2:]).waits_beside_an_idle_gpu(SUDDEN_SHARE)
        )

    def _sample(self, now: float) -> Sample:
        """The tick's own sample will not do: the main thread may have moved on since."""
        sample = Sample(self._tracer)
        snapshot = take_snapshot(self._tracer, sample)
        # Native code that holds the GIL delays a sample, which then stands for all that time.
        seconds, self._sampled_at = max(0, now - self._sampled_at), now
        if snapshot.is_gpudocs:
            return sample
        self._open.seconds[snapshot.site, snapshot.activity, snapshot.call] += seconds
        self._open.statements[self._tracer.statement] += seconds
        self._look.at(snapshot)
        return sample

    def _close_slice(self, now: float) -> None:
        closed, self._open, self._sliced_at = self._open, Slice(), now
        contexts = self._tracer.state.all(ContextCreated)
        before, self._allocations = self._allocations, count_allocations(contexts)
        if self._allocations is not None:
            closed.allocations = abs(self._allocations - (before or 0))
            closed.active_parts = min(closed.allocations, 1)
        closed.gpu = self._gauge.read(contexts)
        if closed.gpu and self._profiled and not self._closed:
            # The driver's figure lags, so this one tells of the cell before.
            closed.gpu = GpuUse(closed.gpu.device)
        self._closed += 1
        if self._profiled and closed.gpu and self._closed.bit_count() == 1 and self._closed > 2:
            self._hardware = read_hardware(contexts, closed.gpu.device)
        slices = self._slices = [*self._slices, closed]
        if len(slices) == self.tempo.slices_kept and self._profiled:
            self._slices = [joined(slices[at : at + 2]) for at in range(0, len(slices), 2)]
            self.tempo = self.tempo._replace(slice=2 * self.tempo.slice)
        self._slices = self._slices[-self.tempo.slices_kept :]

    def _summary(self, now: float) -> TimeSpent:
        spent = summary(joined(self._slices), now - self._began)
        spent.run, spent.profiled = self._id, self._profiled
        self._look.add_to(spent)
        if self._profiled:
            spent.moments, spent.hardware = moments(self._slices, spent.lines), self._hardware
        return spent

    def _journal(self, now: float) -> bool:
        spent = self._summary(now)
        busy = spent.gpu and round((spent.gpu.busy or 0) / 50)
        gist = spent.site, busy, spent.key(), spent.elapsed >= PATIENCE_SECONDS
        may_change = self._changes < CHANGES_PER_DOUBLING * math.log2(1 + spent.elapsed)
        if spent.elapsed < REFRESH_AFTER * self._journalled_at:
            if gist == self._gist or not may_change:
                return False
            self._changes += 1
        self._gist, self._journalled_at = gist, spent.elapsed
        self._tracer.emit(spent)
        return True
