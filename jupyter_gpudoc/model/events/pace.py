"""Where the time of a long cell or a job goes, and how busy its GPU is meanwhile."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from jupyter_gpudoc.model.events import Event
from jupyter_gpudoc.model.idling import IDLE_BELOW, Compiles, LineRead, Loader
from jupyter_gpudoc.model.site import Site

Activity = Literal[
    # Getting a batch: in this process, from workers, and starting or stopping those.
    "loading",
    "workers",
    "starting workers",
    # A call that copies a value from the GPU or waits for it, if its tensor is on one.
    "reading",
    "collective",
    "compiling",
    "forward",
    "backward",
    "optimizer",
    "importing",
    "downloading",
    "saving",
    "sleeping",
    "debugging",
    # For a thread, a child process, or one of gpudoc's verbs.
    "waiting",
    "other",
]
# What a line of the user's may be doing while it gets the loop's data.
MAKING: tuple[Activity, ...] = ("loading", "other", "reading", "sleeping", "saving", "waiting")


class LineTime(NamedTuple):
    """The samples that found the main thread at one line of the user's, doing one thing."""

    # With the stack and the callers of one of them. None outside the user's code.
    site: Site | None
    activity: Activity
    seconds: float
    # The native call or operator that was seen most often, such as "item" or "if".
    call: str = ""


class GpuUse(NamedTuple):
    """Per cent of the time that a kernel was running. None where the driver gives no figure."""

    # CUDA's index.
    device: int
    # This process's kernels, and everybody's.
    own: float | None = None
    card: float | None = None
    # How many other processes ran kernels on it.
    sharers: float = 0

    @property
    def busy(self) -> float | None:
        """This process's use, or failing that the most that it can have been."""
        return self.card if self.own is None else self.own

    @property
    def alone_busy(self) -> float | None:
        """The same, but None if it may be mostly the work of others."""
        is_theirs = self.own is None and self.sharers and (self.card or 0) >= IDLE_BELOW
        return None if is_theirs else self.busy

    @property
    def may_be_idle(self) -> bool:
        return (self.alone_busy or 0) < IDLE_BELOW


class Moment(NamedTuple):
    """A step of a profile's chart."""

    seconds: float
    busy: float | None
    # The line that took most of it, as an index into `TimeSpent.lines`.
    line: int | None


class Hardware(NamedTuple):
    """The GPU's state in the middle of a profile."""

    clock_mhz: int | None
    max_clock_mhz: int | None
    throttled_by: tuple[str, ...]
    link_width: int | None
    max_link_width: int | None


@dataclass(kw_only=True, eq=False, repr=False)
class TimeSpent(Event):
    """The latest stretch of a cell or a job. In a cell, `site` is its longest statement."""

    kind = "time-spent"
    keep = 24

    # Tells cells apart: the `seq` at which sampling began.
    run: int = 0
    # The length of the stretch, and how long the cell or job had run at its end.
    seconds: float
    elapsed: float
    # The longest first. The shortest are left out, but `activities` counts every second.
    lines: tuple[LineTime, ...]
    activities: dict[str, float]
    # The busiest of the GPUs on which the process has a context. None if it has none.
    gpu: GpuUse | None = None
    # How many blocks the frameworks allocated on a GPU. None if they do not say.
    allocations: int | None = None
    # In how many of its parts, each a few seconds or less, they allocated any.
    active_parts: int = 0
    # True if the cell has ended.
    final: bool = False
    # What a closer look showed of the lines that take much of the time.
    loader: Loader | None = None
    reads: tuple[LineRead, ...] = ()
    compiles: tuple[Compiles, ...] = ()
    # A profile covers the whole run, and only it has the rest.
    profiled: bool = False
    moments: tuple[Moment, ...] = ()
    hardware: Hardware | None = None

    def key(self) -> Hashable:
        """A stretch that got a closer look outlasts what the run goes on to do."""
        return self.run, bool(
            self.loader or self.compiles or any(e.read or e.feeds for e in self.reads)
        )

    def share(self, *activities: Activity) -> float:
        """Out of 1."""
        return sum(self.activities.get(each, 0) for each in activities) / (self.seconds or 1)

    def by_line(self, *activities: Activity) -> list[tuple[Site, float]]:
        """Each line with its share of the time, the longest first. By default, of any activity."""
        shares: dict[Site, float] = defaultdict(float)
        for line in self.lines:
            if line.site and (not activities or line.activity in activities):
                shares[line.site] += line.seconds / self.seconds
        return sorted(shares.items(), key=lambda each: -each[1])


@dataclass(kw_only=True, eq=False, repr=False)
class CollectivesTimed(Event):
    """When a rank entered the latest collectives of its busiest group, by the flight recorder."""

    kind = "collectives-timed"
    routine = True
    keep = 4

    group: str
    # The first one's number and Unix time. The others follow it, each so many milliseconds later.
    first: int
    began: float
    offsets: tuple[int, ...]
