"""Starts sampling where the time goes, once a cell or a job has run for a second."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.schedule import CALM_TICK, ROUTINE_TICK
from jupyter_gpudoc.sources.trace.sites import stack
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher

if TYPE_CHECKING:
    from mmap import mmap

    from jupyter_gpudoc.sources.trace.pace.run import Run

LONG_SECONDS = 1.0
DATA_LOADER = "torch.utils.data.dataloader"
BOARD_BYTES = 1 << 14


class PaceWatcher(Watcher):
    # Memory that a DataLoader's forked workers share with this process.
    board: mmap | None = None
    _run: Run | None = None
    _began: float | None = None

    @property
    def tick_seconds(self) -> float:  # type: ignore[override]
        return run.tick_seconds if (run := self._run) else ROUTINE_TICK

    @property
    def is_calm(self) -> bool:
        return self.tick_seconds == CALM_TICK

    def start(self) -> None:
        self.imported("", None)

    def imported(self, module: str, site: Site | None) -> None:
        if self.board is None and DATA_LOADER in sys.modules and "mmap" in sys.modules:
            self.board = sys.modules["mmap"].mmap(-1, BOARD_BYTES)

    def tick(self, sample: Sample) -> None:
        tracer = self.tracer
        is_wanted = tracer.passed or "profile" in tracer.instruments.on
        if run := self._run:
            run.tick(sample.time)
        elif not is_wanted or (tracer.state.process.interactive and not tracer.statement):
            self._began = None
        elif (began := self._began) is None:
            self._began = sample.time
        elif sample.time - began >= LONG_SECONDS - ROUTINE_TICK and not tracer.imports.is_loading():
            self.begin_run(began)

    def begin_run(self, began: float) -> None:
        from jupyter_gpudoc.sources.trace.pace.run import Run

        self._began = began
        run = Run(self.tracer, began, self.board)
        if self._began == began:  # Else the cell has ended meanwhile.
            self._run = run

    def end_run(self) -> None:
        run = self._run
        self._began = self._run = None
        if run:
            run.end(time.monotonic())

    def cell_ended(self, error: BaseException | None, site: Site) -> None:
        self.end_run()

    def forked(self) -> None:
        self._run = None
        self.end_run()
        if self.board and any(each.f_globals.get("__name__") == DATA_LOADER for each in stack()):
            from jupyter_gpudoc.sources.trace.pace.worker_lines import answer_when_asked

            answer_when_asked(self.tracer, self.board)


WATCHER = PaceWatcher
