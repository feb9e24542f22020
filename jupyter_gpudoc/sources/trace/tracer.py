"""Runs the watchers of one process, and keeps their faults from the user's code."""

from __future__ import annotations

import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from jupyter_gpudoc.discovery import declared_in
from jupyter_gpudoc.frameworks.catalogue import catalogue
from jupyter_gpudoc.journal.folder import open_private, state_folder
from jupyter_gpudoc.journal.redaction import redact
from jupyter_gpudoc.model.events import Event
from jupyter_gpudoc.model.events.order import MilestonePassed
from jupyter_gpudoc.model.events.process import (
    Measured,
    Note,
    ProcessStarted,
)
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.model.state import State
from jupyter_gpudoc.sources.compilers import swap_frame_hook
from jupyter_gpudoc.sources.trace import watchers
from jupyter_gpudoc.sources.trace.import_sites import ImportSites
from jupyter_gpudoc.sources.trace.instruments import Instruments
from jupyter_gpudoc.sources.trace.patches import Patches
from jupyter_gpudoc.sources.trace.recorder import Recorder, describe_process
from jupyter_gpudoc.sources.trace.signals import is_from_a_signal, signals_put_off
from jupyter_gpudoc.sources.trace.sites import Locator
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher

T = TypeVar("T")
W = TypeVar("W", bound=Watcher)

LOG_NAME = "gpudoc.log"
FAULTS_LOGGED = 20
_HOOKS = [name for name, value in vars(Watcher).items() if callable(value) and name[0] != "_"]


def _turn(kind: type[Watcher]) -> int:
    name = kind.__module__.rpartition(".")[2]
    return watchers.FIRST.index(name) if name in watchers.FIRST else len(watchers.FIRST)


class _PerThread(threading.local):
    # While gpudoc's own code runs, its hooks stay still.
    inside = False


class Tracer:
    def __init__(self, process: ProcessStarted, folder: Path | None = None) -> None:
        self.recorder = Recorder(folder or state_folder(), process)
        self.patches = Patches(self.guard)
        self.locator = Locator()
        # The top-level statement that is running.
        self.statement: Site | None = None
        # How long the last one took, without gpudoc's own work round it.
        self.statement_seconds = 0.0
        # True if it called nothing and ended at once, so the driver can have nothing new to tell.
        self.was_quick = False
        # The line on which the main thread has been seen to dwell since the last look.
        self.held: Site | None = None
        # True while reading what happened before gpudoc was loaded.
        self.catching_up = False
        # Called when findings must be shown at once, since the call may never return.
        self.on_urgent: Callable[[], None] | None = None
        self.passed: set[str] = set()
        # Modules whose imports are reported even from inside their own package.
        self.listed_modules: set[str] = set()
        self.imports = ImportSites(self)
        self._running = self._is_child_set_up = False
        self._thread = _PerThread()
        self._faults: set[str] = set()
        self.instruments = Instruments(self)
        # The instruments that are on, and then the watchers that always are.
        self.watchers: list[Watcher] = []
        self._always_on: list[Watcher] = []
        self._measured_at: dict[str, float] = {}
        self._hooks: dict[str, list[Callable[..., None]]] = {name: [] for name in _HOOKS}

    @property
    def state(self) -> State:
        return self.recorder.state

    @property
    def journal_path(self) -> Path | None:
        return self.recorder.path

    @property
    def is_inside(self) -> bool:
        """Whether this thread is running gpudoc's own code."""
        return self._thread.inside

    def start(self) -> None:
        self._running = self.catching_up = True
        self.recorder.open()
        with self.paused():
            for problem in catalogue().problems:
                self.note(problem, problem)
            self._start_watchers()
            self.notify("observe", None)
            self.notify("read_the_past")
        self.catching_up = False
        self.guard(self.instruments.turn_on_for_job)
        self.imports.install()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=partial(setattr, self, "_is_child_set_up", False))
            # Twice, since a signal can end the first call before it has put signals off.
            for _ in range(2):
                os.register_at_fork(after_in_child=partial(self.guard, self._become_child))

    def stop(self) -> None:
        with self.paused():
            for name in list(self.instruments.on):
                self.instruments.turn_off(name)
            self.notify("stop")
        self._running = False
        self.imports.uninstall()
        self.patches.undo_all()
        self.recorder.close()

    def watcher(self, kind: type[W]) -> W:
        return next(each for each in self.watchers if isinstance(each, kind))

    def emit(self, event: Event) -> None:
        self.recorder.emit(event)

    def note(self, topic: str, text: str) -> None:
        self.emit(Note(topic=topic, text=text))

    def announce(self) -> None:
        """Shows any new finding under the running cell, from any thread. A job shows none."""
        if show := self.on_urgent:
            show()

    def measure(self, name: str, value: float, sample: Sample) -> None:
        """Offers a reading to the series of that name, which takes only as many as it needs."""
        last, series = self._measured_at.get(name), self.state.series(name).within(self.statement)
        if last is None or series.takes(value, sample.time - last):
            self._measured_at[name] = sample.time
            self.emit(Measured(name=name, value=value, site=sample.site or self.statement))

    def pass_milestone(self, name: str, site: Site | None, **facts: Any) -> None:
        if name not in self.passed:
            self.passed.add(name)
            did = catalogue().milestones[name].did
            seen = not self.catching_up
            self.emit(MilestonePassed(name=name, did=did, site=site, seen=seen, **facts))

    def guard(self, function: Callable[..., T], *args: Any) -> T | None:
        """The way in for every hook. Does nothing if gpudoc itself set the hook off."""
        thread = self._thread
        if thread.inside or not self._running:
            return None
        frame_hook = None
        try:
            thread.inside = True
            frame_hook = swap_frame_hook(None)
            return function(*args)
        except Exception as error:
            self.fault(error)
            return None
        finally:
            thread.inside = False
            if frame_hook is not None:
                swap_frame_hook(frame_hook)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What this thread imports, sets or starts meanwhile is not the user's doing."""
        before, self._thread.inside = self._thread.inside, True
        try:
            yield
        finally:
            self._thread.inside = before

    def notify(self, hook: str, *args: Any) -> None:
        for method in self._hooks[hook]:
            try:
                method(*args)
            except Exception as error:
                self.fault(error)

    def catch_up(self) -> None:
        """Looks for what has happened since the last look, before something new is recorded."""
        self.notify("observe", self.position())

    def position(self) -> Site | None:
        """The narrowest place known to hold all that has run since the last look."""
        return self.imports.site() or self.statement or self.held

    def here(self) -> Site | None:
        """The user's line that has led to this very call."""
        if self.imports.is_in_a_library():
            return self.imports.site()
        site = self.locator.here()
        if site is None:
            return self.statement if threading.current_thread() is threading.main_thread() else None
        return site if site.thread else self.within_statement(site)

    def within_statement(self, site: Site) -> Site:
        return site._replace(statement=self.statement and self.statement.statement)

    def fault(self, error: Exception) -> None:
        """Logs one of gpudoc's own errors, once, and leaves a line in the report."""
        if is_from_a_signal(error):
            raise error
        summary = f"{type(error).__name__}: {error}"[:200]
        if summary in self._faults or len(self._faults) >= FAULTS_LOGGED:
            return
        self._faults.add(summary)
        log = self.recorder.folder / LOG_NAME
        with suppress(Exception):
            self.note("fault", f"gpudoc had a fault and may have missed something: see {log}.")
            with os.fdopen(open_private(log), "w", encoding="utf-8") as file:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), "process", os.getpid(), file=file)
                file.write(redact("".join(traceback.format_exception(error))))

    def arrange_hooks(self) -> None:
        """New lists, since another thread may be part of the way through the old ones."""
        self.watchers = [*self.instruments.on.values(), *self._always_on]
        self._hooks = {
            name: [
                getattr(watcher, name)
                for watcher in self.watchers
                if getattr(type(watcher), name) is not getattr(Watcher, name)
            ]
            for name in _HOOKS
        }

    def _start_watchers(self) -> None:
        kinds = sorted(declared_in(watchers.__name__, "WATCHER"), key=_turn)
        self._always_on = [kind(self) for kind in kinds]
        self.arrange_hooks()
        self.notify("start")

    def _become_child(self) -> None:
        if self._is_child_set_up:
            return
        with signals_put_off():
            self._is_child_set_up = True
            self.recorder.close()
            # Most children only run a shell command or load data, and never need a journal.
            self.recorder = Recorder(self.recorder.folder, describe_process())
            self.on_urgent = self.statement = self.held = None
            self._measured_at.clear()
            self.notify("forked")
