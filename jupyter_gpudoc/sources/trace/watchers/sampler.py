"""The one sampling thread, which calls the other watchers' `tick`."""

import os
import sys
import time
from _thread import RLock
from contextlib import nullcontext
from functools import partial

from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.schedule import next_tick
from jupyter_gpudoc.sources.trace.threads import QuietThread, has_come_free, round_fork
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher
from jupyter_gpudoc.sources.trace.watchers.pace import PaceWatcher

_LONGEST_PAUSE = 1.0
# The tick may itself be waiting for a module that the forking thread is importing.
_FORK_WAIT_SECONDS = 2.0
_DURING_FORK_PAUSE = 0.01


class Sampler(Watcher):
    _thread: QuietThread | None = None
    # A plain script stays single-threaded until it imports a package: `unshare` needs that.
    _wanted = False
    _paused = False
    # Whether the last pause was that of a calm run.
    is_calm = False

    def start(self) -> None:
        tracer, process = self.tracer, self.tracer.state.process
        self._wanted = process.interactive or process.rank is not None
        self._ticking = RLock()
        # An item for each fork in progress, during which no tick begins.
        self._forks: list[None] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._wait_for_tick)
            # These are built-ins, since a Python handler would swallow a Ctrl-C that comes during
            # the fork. The `before` that is registered last runs first.
            begin, end = partial(self._forks.append, None), self._forks.pop
            os.register_at_fork(before=begin, after_in_parent=end, after_in_child=self._forks.clear)
        # From 3.12, a fork warns if the process has a second thread. IPython has several.
        if sys.version_info >= (3, 12) and hasattr(os, "fork") and not process.interactive:
            pause, resume = partial(tracer.guard, self._pause), partial(tracer.guard, self._resume)
            for name in ("fork", "forkpty"):
                tracer.patches.replace(os, name, round_fork(name, pause, resume))

    def stop(self) -> None:
        self._wanted = False
        self._pause()

    def observe(self, site: Site | None) -> None:
        if self._thread is None and self._wanted and not self._paused and self.tracer.journal_path:
            self._last = time.monotonic()
            self._thread = QuietThread(self._step)

    def imported(self, module: str, site: Site | None) -> None:
        self._wanted = True
        self._resume()

    def forked(self) -> None:
        self._thread, self._ticking = None, RLock()
        self._resume()

    def wake(self) -> None:
        """Call this when a `tick_seconds` has become shorter."""
        if thread := self._thread:
            thread.wake()

    def _wait_for_tick(self) -> None:
        """A child would wait for ever for a module that a tick was half-way through importing."""
        if self._thread:
            has_come_free(self._ticking, _FORK_WAIT_SECONDS)

    def _pause(self) -> None:
        thread, self._thread, self._paused = self._thread, None, True
        if thread is not None:
            thread.stop()

    def _resume(self) -> None:
        self._paused = False
        self.observe(None)

    def _step(self) -> float:
        tracer, sample = self.tracer, Sample(self.tracer)
        # This thread's own switch: a question to a tensor runs no code of its subclass.
        plain_tensors = getattr(sys.modules.get("torch._C"), "DisableTorchFunction", nullcontext)
        with self._ticking, plain_tensors():
            if self._forks:
                return _DURING_FORK_PAUSE
            last, self._last = self._last, sample.time
            for watcher in tracer.watchers:
                period = watcher.tick_seconds
                if period and next_tick(period, last, self.is_calm) <= sample.time:
                    tracer.guard(watcher.tick, sample)
        self.is_calm = tracer.watcher(PaceWatcher).is_calm
        periods = filter(None, {watcher.tick_seconds for watcher in tracer.watchers})
        now = time.monotonic()
        pauses = (next_tick(period, now, self.is_calm) - now for period in periods)
        return min(pauses, default=_LONGEST_PAUSE)


WATCHER = Sampler
