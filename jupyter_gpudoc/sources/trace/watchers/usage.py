"""Follows the process's RAM and GPU memory, in a job or while a long cell runs."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from jupyter_gpudoc.model.events.process import CellEnded
from jupyter_gpudoc.model.series import HOST_MEMORY
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.raw_reading import read_start
from jupyter_gpudoc.sources.trace.schedule import CALM_TICK
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher

if TYPE_CHECKING:
    from jupyter_gpudoc.sources.trace.memory.run import Run

# A step's memory rises and falls, and several readings a second find its floor.
RUNNING_TICK = 0.25


class UsageWatcher(Watcher):
    tick_seconds: float = CALM_TICK
    _cell: int | None = None
    _run: Run | None = None
    _can_run = True

    def tick(self, sample: Sample) -> None:
        state = self.tracer.state
        running = self.tracer.statement or not state.process.interactive
        earlier, self._cell = self._cell, state.revisions.get(CellEnded, 0) if running else None
        if not running or earlier != self._cell:
            self._end()
            return
        if run := self._run or self._start():
            run.tick(sample)
        if pages := read_start("/proc/self/statm").split():
            resident, of_files = map(int, pages[1:3])
            page = os.sysconf("SC_PAGE_SIZE")
            self.tracer.measure(HOST_MEMORY, resident * page, sample)
            if run:
                # The system takes back the pages of a mapped file when it needs them.
                run.follow(HOST_MEMORY, (resident - of_files) * page, sample)
        self.tick_seconds = RUNNING_TICK if run and not run.is_level(sample) else CALM_TICK

    def cell_ended(self, error: BaseException | None, site: Site) -> None:
        self._end()

    def stop(self) -> None:
        self._end()

    def forked(self) -> None:
        self._run, self.tick_seconds = None, CALM_TICK

    def _start(self) -> Run | None:
        tracer = self.tracer
        is_wanted = tracer.passed or tracer.state.process.interactive
        if is_wanted and self._can_run and not tracer.imports.is_loading():
            # `gpudoc run` also records Pythons that lack gpudoc's packages.
            self._can_run = False
            with suppress(ImportError):
                from jupyter_gpudoc.sources.trace.memory.run import Run

                self._run, self._can_run = Run(tracer), True
        return self._run

    def _end(self) -> None:
        run = self._run
        self.forked()
        if run:
            run.close()


WATCHER = UsageWatcher
