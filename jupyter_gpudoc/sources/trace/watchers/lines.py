"""Finds the line that starts the driver or a context, with no trace function.

Either takes a real driver a tenth of a second or more, so the line is the one on which the main
thread is seen to dwell. Where that cannot be told, the event goes to the top-level statement.
"""

import ctypes
import threading
import time
from itertools import takewhile

from jupyter_gpudoc.frameworks.cuda import CONTEXT
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.probes.driver import loaded_driver
from jupyter_gpudoc.sources.trace.schedule import ROUTINE_TICK, longest_gap
from jupyter_gpudoc.sources.trace.sites import is_users_frame, package_of
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher
from jupyter_gpudoc.sources.trace.watchers.driver import DriverWatcher
from jupyter_gpudoc.sources.trace.watchers.sampler import Sampler

# With the driver loaded; with a framework that may load it at any moment; and otherwise.
EAGER_TICK, ALERT_TICK, SLOW_TICK = 0.025, 0.1, ROUTINE_TICK
# For this long after a kernel's last statement or import, and after a script's first context.
EAGER_SECONDS = 60
_STARTERS = ("cuInit", "cuCtxCreate", "cuDevicePrimaryCtxRetain", "cudaSetDevice", "cudaFree")
# An import or a wrapped call is about to look for itself, and knows more.
_LOOKERS = ("importlib", "_frozen_importlib", "jupyter_gpudoc")


class LineWatcher(Watcher):
    tick_seconds: float = SLOW_TICK
    # The line of the last sample, and whether a look-up has named it.
    _last: Site | None = None
    _named = False
    # Whether the main thread was last seen inside a library's import, where no line is sought.
    _importing = False
    _looked_at = _sampled_at = _eager_until = 0.0

    def start(self) -> None:
        self._driver = self.tracer.watcher(DriverWatcher)
        self.tracer.patches.wrap(ctypes.CDLL, "__getitem__", self._before_look_up)

    def observe(self, site: Site | None) -> None:
        self._looked_at, self._named = time.monotonic(), False
        self.tracer.held = self._last = None
        self._hasten(depth=1)

    def imported(self, module: str, site: Site | None) -> None:
        self._hasten(depth=2)

    def _hasten(self, depth: int) -> None:
        """`depth` counts out to the import in which this thread goes on."""
        passed, loaded = self.tracer.passed, self._driver.is_loaded
        if CONTEXT in passed:
            self._importing = False
        elif loaded or passed:
            self._eager_until = self._looked_at + EAGER_SECONDS
            if threading.get_ident() == threading.main_thread().ident:
                self._importing = self.tracer.imports.is_in_a_library(depth)
            period = EAGER_TICK if loaded else ALERT_TICK
            if period < self.tick_seconds and not self._importing:
                self.tick_seconds, self._sampled_at = period, self._looked_at
                self.tracer.watcher(Sampler).wake()

    def tick(self, sample: Sample) -> None:
        if self.tracer.imports.is_loading() and self._importing:
            self.tick_seconds, self._sampled_at = SLOW_TICK, sample.time
            return
        tracer, loaded = self.tracer, loaded_driver() is not None
        if loaded and self._driver.may_see_more:
            self._follow(sample)
        is_script, has_context = not tracer.state.process.interactive, CONTEXT in tracer.passed
        if is_script and loaded and not has_context:
            self._eager_until = sample.time + EAGER_SECONDS
        is_soon = sample.time < self._eager_until and (is_script or not has_context)
        if is_soon and self._driver.may_see_more:
            self.tick_seconds = EAGER_TICK if loaded else ALERT_TICK
        else:
            self.tick_seconds = SLOW_TICK
            if not self._named:
                tracer.held = None  # By the next tick, many lines may have run.
        # Not the present time: a call may have taken the GIL in the middle of this tick.
        self._sampled_at = sample.time

    def _follow(self, sample: Sample) -> None:
        tracer = self.tracer
        frames, project = (frame for frame, _ in sample.frames), tracer.locator.project
        inner = takewhile(lambda frame: not is_users_frame(frame, project), frames)
        if any(package_of(frame) in _LOOKERS for frame in inner):
            return
        # If the call held the GIL, this thread wakes late, with the main one still on that line.
        gap = longest_gap(self.tick_seconds, tracer.watcher(Sampler).is_calm)
        held_up = sample.time - self._sampled_at > gap + 3 * EAGER_TICK
        site = sample.site
        moved = site != self._last
        if sample.time > self._looked_at and (not moved or (held_up and not self._named)):
            tracer.held = site
        self._driver.look(waited_on=site)
        if moved and sample.time > self._looked_at:
            tracer.held, self._last, self._named = site if held_up else None, site, False

    def _before_look_up(self, library: object, name: object) -> None:
        """A call through ctypes looks its function up on the line that first makes it."""
        if isinstance(name, str) and name.startswith(_STARTERS):
            self._driver.look(self.tracer.position())
            if (site := self.tracer.here()) and not site.thread:
                self._looked_at, self._named = time.monotonic(), True
                self.tracer.held = self._last = site


WATCHER = LineWatcher
