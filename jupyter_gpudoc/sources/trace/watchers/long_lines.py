"""Acts while one line runs for a long time."""

from jupyter_gpudoc.model.events.life import LineHeld
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.schedule import ROUTINE_TICK
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher

LONG_STATEMENT_TICKS = 10
# After this many held lines, only one held for a minute or two is recorded.
EARLY_LINES, LATER_TICKS = 500, 120


class LongLineWatcher(Watcher):
    tick_seconds = ROUTINE_TICK
    _site: Site | None = None
    _ticks = _lines_recorded = 0

    def tick(self, sample: Sample) -> None:
        tracer, interactive = self.tracer, self.tracer.state.process.interactive
        site = tracer.statement if interactive else sample.site
        self._site, self._ticks = site, self._ticks + 1 if site == self._site else 0
        if not interactive:
            self._record(site)
        elif site and self._ticks == LONG_STATEMENT_TICKS:
            # A warning is of little use after hours of training on the wrong GPU.
            tracer.announce()

    def _record(self, site: Site | None) -> None:
        """SIGKILL leaves no stack, but often comes during a long line."""
        needed = 1 if self._lines_recorded < EARLY_LINES else LATER_TICKS
        last = self.tracer.state.latest(LineHeld)
        if self._ticks == 0 and last and last.site:
            self.tracer.emit(LineHeld())
        elif self._ticks == needed and site:
            self._lines_recorded += 1
            self.tracer.emit(LineHeld(site=site))


WATCHER = LongLineWatcher
