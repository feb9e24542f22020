"""Reads how busy this process keeps its GPUs, from any thread."""

import os
import sys
import time
from collections.abc import Sequence

from jupyter_gpudoc.model.events.order import ContextCreated
from jupyter_gpudoc.model.events.pace import GpuUse, Hardware


class GpuGauge:
    def __init__(self, patience: float) -> None:
        """A slow driver is asked again only after `patience` times the cost of asking."""
        self._patience = patience
        self._since, self._due = time.time(), 0.0

    def read(self, contexts: Sequence[ContextCreated]) -> GpuUse | None:
        """The busiest GPU since the last reading."""
        if not contexts:
            return None
        unknown, began = GpuUse(contexts[0].device), time.monotonic()
        if began < self._due:
            return unknown
        try:
            from jupyter_gpudoc.sources.probes.gpus import read_load
        except ImportError:  # `gpudoc run` also records Pythons that lack NVML's bindings.
            return unknown
        began, since, self._since = time.monotonic(), self._since, time.time()
        uses = []
        for context in contexts:
            if context.gpu is not None:
                load = read_load(context.gpu, since)
                uses.append(GpuUse(context.device, *load.seen_by(os.getpid())))
        self._due = began + self._patience * (time.monotonic() - began)
        return max(uses, key=lambda use: use.busy or 0, default=unknown)


def mean_use(readings: Sequence[tuple[GpuUse, float]]) -> GpuUse | None:
    """Each reading comes with the seconds that it stands for."""
    if not readings:
        return None
    known = [(use, seconds) for use, seconds in readings if use.busy is not None and seconds]
    if not known:
        return readings[-1][0]
    own = [(use.own, seconds) for use, seconds in known if use.own is not None]
    return GpuUse(
        max((use for use, _ in known), key=lambda use: use.busy or 0).device,
        _mean(own) if 2 * len(own) > len(known) else None,
        _mean([(use.card or 0, seconds) for use, seconds in known]),
        _mean([(use.sharers, seconds) for use, seconds in known]),
    )


def _mean(weighted: Sequence[tuple[float, float]]) -> float:
    total = sum(value * weight for value, weight in weighted)
    return round(total / sum(weight for _, weight in weighted), 1)


def count_allocations(contexts: Sequence[ContextCreated]) -> int | None:
    """It shows that a loop uses the GPU where its kernels are too short for the driver to see."""
    counts = []
    cuda = sys.modules.get("torch.cuda")
    # Another allocator would ask the CUDA runtime, or raise.
    if cuda and getattr(cuda, "_initialized", False) and cuda.get_allocator_backend() == "native":
        for context in contexts:
            stats = cuda.memory_stats_as_nested_dict(context.device)
            counts.append(stats["allocation"]["all"]["allocated"])
    backends = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {})
    for name in backends.keys() & ("cuda", "rocm"):
        devices = backends[name].local_devices()
        counts += [(each.memory_stats() or {}).get("num_allocs", 0) for each in devices]
    # Some allocators count nothing.
    return sum(counts) or None


def read_hardware(contexts: Sequence[ContextCreated], device: int) -> Hardware | None:
    try:
        from jupyter_gpudoc.sources.probes.gpus import read_gpus
    except ImportError:
        return None
    number = next(each.gpu for each in contexts if each.device == device)
    for gpu in (each for each in read_gpus().gpus if each.index == number):
        clocks = gpu.core_mhz, gpu.core_max_mhz, gpu.throttle_reasons or ()
        return Hardware(*clocks, gpu.pcie_width, gpu.pcie_max_width)
    return None
