"""Pins `cuInit` and each new context to the user's line, whichever library brought them about."""

import os
import time
from collections import deque
from contextlib import suppress

from jupyter_gpudoc.frameworks.cuda import CONTEXT, DRIVER
from jupyter_gpudoc.model.events.order import ContextCreated
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.probes.driver import loaded_driver
from jupyter_gpudoc.sources.trace.schedule import ROUTINE_TICK
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher

# A driver that takes longer to answer was busy starting, or creating a context.
BUSY_SECONDS = 0.1
# A driver takes far longer than this to load and start, so one that was just absent has not.
_ABSENT_SECONDS = 0.001
# Stands for the driver itself, among the numbers of the devices.
_DRIVER = -1


class DriverWatcher(Watcher):
    """The sampler finds things sooner than it records them, so as not to race the main thread."""

    tick_seconds = ROUTINE_TICK
    is_loaded = False
    _statm: int | None = None
    _mapped = b""
    _found_at = _asked_at = 0.0

    def start(self) -> None:
        self._awaited = {_DRIVER}
        self._found: deque[tuple[int, Site | None]] = deque()
        self._count: int | None = None
        if self.tracer.state.process.interactive:
            # Opening this twice a cell would be a fifth of what gpudoc costs an empty one.
            with suppress(OSError):
                self._statm = os.open("/proc/self/statm", os.O_RDONLY)

    def stop(self) -> None:
        statm, self._statm = self._statm, None
        if statm is not None:
            os.close(statm)

    @property
    def may_see_more(self) -> bool:
        return bool(self._awaited)

    def observe(self, site: Site | None) -> None:
        if self._awaited and (self.is_loaded or self._may_have_loaded()):
            self.look(site)
        if self._found:
            self._record()

    def tick(self, sample: Sample) -> None:
        if sample.time - self._found_at > BUSY_SECONDS:
            self._record()

    def forked(self) -> None:
        self.stop()
        self._found.clear()
        self._awaited = set() if self._count is not None else {_DRIVER}

    def look(self, site: Site | None = None, *, waited_on: Site | None = None) -> None:
        """What is new goes to the main thread's held line, if there is one, or else to `site`.

        `waited_on` is the line that was running when the sampler began to ask.
        """
        if (driver := loaded_driver()) is None:
            return
        self.is_loaded, began = True, time.monotonic()

        def found(what: int) -> None:
            if what in self._awaited:
                self._awaited.discard(what)
                held = None if site and site.thread else self.tracer.held
                if waited_on and time.monotonic() - began > BUSY_SECONDS:
                    held = waited_on
                self._found_at = time.monotonic()
                self._found.append((what, held or site or self.tracer.statement))

        if _DRIVER in self._awaited:
            if not driver.is_initialised():
                return
            count = driver.device_count()
            if self._count is None:
                self._count = count or 0
                self._awaited.update(range(self._count))
            found(_DRIVER)
        current = driver.current_device()
        for device in sorted(self._awaited):
            if device == current or driver.has_context(device):
                found(device)

    def _may_have_loaded(self) -> bool:
        """Loading a library changes the size of what is mapped."""
        if self._statm is None:
            return True
        if (now := time.monotonic()) - self._asked_at < _ABSENT_SECONDS:
            return False
        self._asked_at = now
        before, self._mapped = self._mapped, os.pread(self._statm, 32, 0).partition(b" ")[0]
        return self._mapped != before

    def _record(self) -> None:
        tracer = self.tracer
        while self._found and (driver := loaded_driver()):
            what, site = self._found.popleft()
            if what == _DRIVER:
                tracer.pass_milestone(DRIVER, site, devices=self._count)
                continue
            tracer.pass_milestone(CONTEXT, site)
            uuid, seen = driver.uuid(what), not tracer.catching_up
            gpu = _gpu_number(uuid)
            tracer.emit(ContextCreated(device=what, uuid=uuid, gpu=gpu, site=site, seen=seen))


def _gpu_number(uuid: str | None) -> int | None:
    try:
        from jupyter_gpudoc.sources.probes.gpus import gpu_number
    except ImportError:  # `gpudoc run` also records Pythons that lack NVML's bindings.
        return None
    return gpu_number(uuid)


WATCHER = DriverWatcher
