"""Records every thread's stack when a rank stalls, or when a reader asks for them."""

from jupyter_gpudoc.journal.folder import request_file
from jupyter_gpudoc.model.events.life import Identified
from jupyter_gpudoc.sources.raw_reading import read_start
from jupyter_gpudoc.sources.trace.schedule import ROUTINE_TICK
from jupyter_gpudoc.sources.trace.watcher import Sample, Watcher
from jupyter_gpudoc.sources.trace.watchers.ranks import RankWatcher


class StallWatcher(Watcher):
    tick_seconds = ROUTINE_TICK

    def start(self) -> None:
        self._answered = self._request()

    def forked(self) -> None:
        self.start()

    def tick(self, sample: Sample) -> None:
        ranks = self.tracer.watcher(RankWatcher)
        request = self._request()
        asked, self._answered = request not in ("", self._answered), request
        if ranks.has_stalled() or asked:
            from jupyter_gpudoc.model.events.stacks import StacksRead
            from jupyter_gpudoc.sources.trace.stacks import read_stacks

            threads = read_stacks(self.tracer.state.latest(Identified) or Identified())
            site = threads[0].site if threads else None
            ranks.read_now(site=site)
            self.tracer.emit(StacksRead(threads=threads, site=site, request=request * asked))
            ranks.count_batches(sample.frames)

    def _request(self) -> str:
        if (journal := self.tracer.journal_path) is None:
            return ""
        return read_start(request_file(journal)).decode(errors="replace")


WATCHER = StallWatcher
