"""Adds samples up, in a bounded space."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from jupyter_gpudoc.model.events.pace import MAKING, Activity, GpuUse, LineTime, Moment, TimeSpent
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.pace.gpu_use import mean_use

LINES_KEPT = 12
_WAITS = (*MAKING, "workers", "compiling", "collective")
Place = tuple[Site | None, Activity, str]


@dataclass
class Slice:
    """The samples between two readings of the GPU."""

    seconds: dict[Place, float] = field(default_factory=partial(defaultdict, float))
    statements: dict[Site | None, float] = field(default_factory=partial(defaultdict, float))
    gpu: GpuUse | None = None
    allocations: int | None = None
    active_parts: int = 0

    @property
    def length(self) -> float:
        return sum(self.seconds.values())

    def waits_beside_an_idle_gpu(self, share: float) -> bool:
        """For that share of the time or more. A GPU whose use is unknown may be idle."""
        waits = sum(seconds for place, seconds in self.seconds.items() if place[1] in _WAITS)
        is_busy = self.gpu is not None and not self.gpu.may_be_idle
        return not is_busy and waits >= share * self.length

    def by_line(self) -> list[tuple[Site | None, float]]:
        """The longest first."""
        lines: dict[Site | None, float] = defaultdict(float)
        for (site, _, _), seconds in self.seconds.items():
            lines[site] += seconds
        return sorted(lines.items(), key=lambda each: -each[1])


def joined(slices: Sequence[Slice]) -> Slice:
    whole = Slice(gpu=mean_use([(each.gpu, each.length) for each in slices if each.gpu]))
    for each in slices:
        for place, seconds in each.seconds.items():
            whole.seconds[place] += seconds
        for statement, seconds in each.statements.items():
            whole.statements[statement] += seconds
        whole.active_parts += each.active_parts
        if each.allocations is not None:
            whole.allocations = (whole.allocations or 0) + each.allocations
    return whole


def summary(whole: Slice, elapsed: float) -> TimeSpent:
    calls: dict[tuple[Site | None, Activity], dict[str, float]] = {}
    activities: dict[str, float] = defaultdict(float)
    for (site, activity, call), seconds in whole.seconds.items():
        calls.setdefault((site, activity), defaultdict(float))[call] += seconds
        activities[activity] += seconds
    lines = [
        LineTime(*place, round(sum(seen.values()), 3), max(seen, key=seen.__getitem__))
        for place, seen in calls.items()
    ]
    return TimeSpent(
        site=max(whole.statements, key=whole.statements.__getitem__, default=None),
        seconds=round(whole.length, 3),
        elapsed=round(elapsed, 1),
        lines=tuple(sorted(lines, key=lambda line: -line.seconds)[:LINES_KEPT]),
        activities={name: round(seconds, 3) for name, seconds in activities.items()},
        gpu=whole.gpu,
        allocations=whole.allocations,
        active_parts=whole.active_parts,
    )


def moments(slices: Sequence[Slice], lines: Sequence[LineTime]) -> tuple[Moment, ...]:
    sites = [line.site for line in lines]

    def moment(each: Slice) -> Moment:
        top = next((site for site, _ in each.by_line() if site and site in sites), None)
        return Moment(round(each.length, 2), each.gpu and each.gpu.busy, top and sites.index(top))

    return tuple(map(moment, slices))
