"""Carries the recording into spawned workers, and sees how a script or a worker ends."""

import atexit
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

from jupyter_gpudoc.journal.folder import children_folder
from jupyter_gpudoc.model.events.life import ProcessEnded
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.patches import After
from jupyter_gpudoc.sources.trace.watcher import Watcher
from jupyter_gpudoc.sources.trace.watchers.crashes import starts_a_crowd
from jupyter_gpudoc.sources.trace.watchers.pace import PaceWatcher
from jupyter_gpudoc.sources.trace.watchers.ranks import RankWatcher
from jupyter_gpudoc.sources.trace.watchers.sampler import Sampler

# An earlier `sys.exit` must have been caught.
_EXIT_SECONDS = 5
_SPAWN = "multiprocessing.spawn"
_BOOT = """
import sys
sys.path.append({home!r})
try:
    from jupyter_gpudoc.interfaces.launch.boot import record
    record({folder!r})
except Exception:
    pass
sys.path.pop()
"""


class _Boot:
    """Unpickling this starts the recording, so a worker's environment stays as it is."""

    def __init__(self, folder: str) -> None:
        self._source = _BOOT.format(home=__file__.rpartition("/jupyter_gpudoc/")[0], folder=folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (self._source, {})


class WorkerWatcher(Watcher):
    _follows_spawns = _follows_exit = _follows_run = _raised = False
    # The id of the last error of the parent that forked this process.
    _inherited = 0
    # The status last given to `sys.exit`, and when.
    _asked_exit: tuple[object, float] = (None, 0.0)

    def start(self) -> None:
        self._follow_spawns()
        if posix := sys.modules.get("_posixsubprocess"):
            # The first spawn imports its module, and starts a resource tracker before the worker.
            self.tracer.patches.wrap(posix, "fork_exec", lambda *args: self._follow_spawns())
        if not self.tracer.state.process.interactive:
            self._follow_exit()
            self.tracer.patches.wrap(sys, "exit", self._before_exit)
            atexit.register(self.tracer.guard, self._exiting)
            # Unlike `atexit`, this runs before Python waits for threads, which may hang.
            with suppress(AttributeError, RuntimeError):
                threading._register_atexit(self.tracer.guard, self._check_uncaught)  # type: ignore[attr-defined]

    def observe(self, site: Site | None) -> None:
        if not self._follows_spawns and _SPAWN in sys.modules:
            self._follow_spawns()

    def forked(self) -> None:
        self._raised = False
        self._inherited = id(getattr(sys, "last_value", None))
        self._follow_exit()

    def _follow_spawns(self) -> None:
        spawn = sys.modules.get(_SPAWN)
        original = getattr(spawn, "get_preparation_data", None)
        if original is None or self._follows_spawns:
            return
        self._follows_spawns = True

        def get_preparation_data(name: str) -> Any:
            data = original(name)
            self.tracer.guard(self._add_boot, data)
            return data

        self.tracer.patches.replace(spawn, "get_preparation_data", get_preparation_data)

    def _add_boot(self, data: dict[str, Any]) -> None:
        if self.tracer.journal_path and not starts_a_crowd():
            data["gpudoc"] = _Boot(str(children_folder(self.tracer.journal_path)))

    def _follow_exit(self) -> None:
        patches = self.tracer.patches
        if not self._follows_exit:
            self._follows_exit = True
            # If this call raised, a forked worker would go on to run its parent's code.
            patches.wrap(os, "_exit", self._exiting, must_run=True)
            for name in ("execv", "execve"):
                patches.wrap(os, name, self._before_exec)
        process = sys.modules.get("multiprocessing.process")
        if process is not None and not self._follows_run:
            self._follows_run = True
            patches.wrap(process.BaseProcess, "run", self._before_run)

    def _before_exec(self, *args: object, **kwargs: object) -> None:
        self.tracer.emit(ProcessEnded(replaced=True))

    def _before_run(self, process: object) -> After:
        def after(error: BaseException | None) -> None:
            # torch's workers catch their error, hand it to the parent and exit.
            if isinstance(error, SystemExit):
                error = error.__context__ if error.code else None
            if error is not None:
                self._failed(error)

        return after

    def _before_exit(self, status: object = None) -> None:
        code = status if isinstance(status, int) else int(status is not None)
        self._asked_exit = code, time.monotonic()

    def _check_uncaught(self) -> None:
        """`sys.excepthook` is left alone: libraries replace it, or object if another has."""
        error = getattr(sys, "last_value", None)
        outermost = error and error.__traceback__ and error.__traceback__.tb_frame
        if error and outermost and outermost.f_back is None and id(error) != self._inherited:
            self._failed(error)

    def _failed(self, error: BaseException) -> None:
        if self._raised:
            return
        self._raised = True
        tracer = self.tracer
        site = tracer.locator.raised_at(error.__traceback__) or Site()
        tracer.catch_up()
        tracer.watcher(RankWatcher).take_rank_from_environment()
        tracer.notify("cell_ended", error, site)
        tracer.watcher(RankWatcher).read_now(site=site, final=True)
        tracer.emit(ProcessEnded(raised=True))
        lines = list(traceback.walk_tb(error.__traceback__))
        tracer.watcher(RankWatcher).count_batches(lines[::-1])

    def _exiting(self, status: object = None) -> None:
        tracer = self.tracer
        tracer.watcher(Sampler).stop()
        tracer.watcher(PaceWatcher).end_run()
        self._check_uncaught()
        if not self._raised:
            tracer.catch_up()
            tracer.watcher(RankWatcher).read_now(final=True)
        if status is None and time.monotonic() - self._asked_exit[1] < _EXIT_SECONDS:
            status = self._asked_exit[0]
        code = status if isinstance(status, int) else None
        tracer.emit(ProcessEnded(raised=self._raised, status=code))
        if not self._raised:
            tracer.watcher(RankWatcher).count_batches([])


WATCHER = WorkerWatcher
