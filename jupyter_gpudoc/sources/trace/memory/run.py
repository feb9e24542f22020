"""Keeps the series of a long cell's or a job's memory, and watches each for a leak."""

import time

from jupyter_gpudoc.model.events.memory import Pool
from jupyter_gpudoc.model.series import GPU_IN_USE, GPU_MEMORY
from jupyter_gpudoc.sources.memory.devices import contexts
from jupyter_gpudoc.sources.memory.meter import shares_in
from jupyter_gpudoc.sources.memory.pools import read_pools
from jupyter_gpudoc.sources.probes.gpus import read_usage
from jupyter_gpudoc.sources.trace.memory.leaks import LeakWatch
from jupyter_gpudoc.sources.trace.tracer import Tracer
from jupyter_gpudoc.sources.trace.watcher import Sample

# A slow driver is asked again only after this many times the cost of asking.
PATIENCE = 200
# While no pool changes its size, the driver is asked this many times less often.
STEADY_FACTOR = 5


class Run:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._watches: dict[str, LeakWatch] = {}
        self._uuids: dict[int, str] = {}
        self._sizes: list[int | None] = []
        self._asked_at = self._pause = 0.0

    def tick(self, sample: Sample) -> None:
        pools, _ = read_pools(list(self._uuids))
        for pool in pools:
            if pool.in_use is not None:
                name = GPU_IN_USE.format(framework=pool.framework, device=pool.device)
                self._tracer.measure(name, pool.in_use, sample)
                self.follow(name, pool.in_use, sample, pool)
        sizes = [pool.reserved for pool in pools]
        is_steady = bool(sizes) and all(sizes) and sizes == self._sizes
        if sample.time >= self._asked_at + self._pause * (STEADY_FACTOR if is_steady else 1):
            self._sizes = sizes
            self._ask_driver(pools, sample)

    def follow(self, name: str, level: int, sample: Sample, pool: Pool | None = None) -> None:
        if name not in self._watches:
            self._watches[name] = LeakWatch(self._tracer)
        self._watches[name].add(sample, level, pool)

    def is_level(self, sample: Sample) -> bool:
        return all(watch.is_level(sample) for watch in self._watches.values())

    def close(self) -> None:
        for watch in list(self._watches.values()):
            watch.close()

    def _ask_driver(self, pools: tuple[Pool, ...], sample: Sample) -> None:
        self._uuids = contexts(self._tracer.state)
        self._asked_at = time.monotonic()
        for share in shares_in(read_usage(), self._uuids, pools) if self._uuids else ():
            if share.held is not None:
                self._tracer.measure(GPU_MEMORY.format(device=share.device), share.held, sample)
        self._pause = min(max(1, PATIENCE * (time.monotonic() - self._asked_at)), 30)
