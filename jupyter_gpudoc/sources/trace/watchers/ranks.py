"""Records a rank's process groups, and its collectives when they stall. It wraps no collective."""

import os
import sys
import time
from dataclasses import replace
from types import FrameType
from typing import Any

from jupyter_gpudoc.frameworks.cuda import DRIVER
from jupyter_gpudoc.model.events.life import Identified
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.sources.trace.identity import job_key
from jupyter_gpudoc.sources.trace.patches import After, resolve
from jupyter_gpudoc.sources.trace.recorder import describe_process
from jupyter_gpudoc.sources.trace.watcher import Watcher

_C10D = "torch.distributed.distributed_c10d"
_NEW_GROUP = f"{_C10D}:_new_process_group_helper"
_NCCL_USERS = ("sparse_operation_kit", "horovod")
# A pause is first recorded after a second. A job that pauses at every step soon needs longer ones.
STALL_SECONDS, SLOW_JOB_STALL_SECONDS, EARLY_STALLS = 1.25, 30.0, 100
_LONGEST_GAP_SECONDS = 600


class RankWatcher(Watcher):
    _wrapped = _joined = _planned = _uses_nccl = _was_read = False
    _next_stall, _stalls = STALL_SECONDS, 0

    def start(self) -> None:
        self._reset()
        self._wrap_torch()

    def forked(self) -> None:
        self._joined = self._planned = False
        self._reset()

    def imported(self, module: str, site: Site | None) -> None:
        if module == "torch":
            self._wrap_torch()
        self._uses_nccl |= module in _NCCL_USERS

    def observe(self, site: Site | None) -> None:
        tracer = self.tracer
        if self._uses_nccl and DRIVER in tracer.passed and not tracer.imports.in_progress:
            driver = tracer.state.milestone(DRIVER)
            one_process = (driver and driver.devices) if "horovod" not in sys.modules else 1
            self._plan(tracer.state.process.world_size or one_process or 1, site)

    def take_rank_from_environment(self) -> None:
        """A worker learns its rank after it has started."""
        now = describe_process()
        if now.rank is not None and self.tracer.state.process.rank is None:
            self._become(now.rank, now.world_size)

    def has_stalled(self) -> bool:
        """Called at each tick. True at growing intervals while no collective begins or ends."""
        if not self._joined:
            return False
        if self._has_moved():
            if self._was_read:
                from jupyter_gpudoc.model.events.ranks import CollectivesResumed

                self._was_read = False
                self.tracer.emit(CollectivesResumed())
            return False
        still_for = time.monotonic() - self._moved_at
        if still_for < self._next_stall:
            return False
        self._stalls += 1
        self._next_stall = still_for + min(still_for, _LONGEST_GAP_SECONDS)
        return True

    def read_now(self, *, site: Site | None = None, final: bool = False) -> None:
        if not self._joined:
            return
        from jupyter_gpudoc.model.events.ranks import CollectivesRead
        from jupyter_gpudoc.sources.trace.flight_recorder import read_groups

        # A collective that fails has ended, but how long it had lasted is what matters.
        if not final:
            self._has_moved()
        self._was_read = True
        self.tracer.emit(
            CollectivesRead(
                groups=read_groups(),
                still_for=round(time.monotonic() - self._moved_at, 1),
                longest_pause=round(self._longest_pause, 1),
                final=final,
                site=site,
            )
        )

    def count_batches(self, lines: list[tuple[FrameType, int]]) -> None:
        """For a rank that waits, fails or ends. `lines` are the main thread's, innermost first."""
        if self._joined:
            from jupyter_gpudoc.sources.trace.batches import counted

            if event := counted(self.tracer, lines):
                self.tracer.emit(event)

    def _reset(self) -> None:
        self._pulse: list[Any] | None = None
        self._moved_at, self._longest_pause = time.monotonic(), 0.0
        self._next_stall, self._stalls, self._was_read = STALL_SECONDS, 0, False

    def _has_moved(self) -> bool:
        from jupyter_gpudoc.sources.trace.flight_recorder import pulse

        before, self._pulse = self._pulse, pulse()
        if before == self._pulse:
            return False
        now = time.monotonic()
        if before and any(before):
            self._longest_pause = max(self._longest_pause, now - self._moved_at)
        self._moved_at = now
        self._next_stall = STALL_SECONDS if self._stalls < EARLY_STALLS else SLOW_JOB_STALL_SECONDS
        return True

    def _wrap_torch(self) -> None:
        if self._wrapped or _C10D not in sys.modules:
            return
        self._wrapped = True
        try:
            self.tracer.patches.wrap(*resolve(_NEW_GROUP), self._before_group)
        except KeyError:
            self._note_unread("has moved `_new_process_group_helper`")

    def _before_group(
        self, size: int, rank: int | None, members: Any, backend: Any, *rest: Any, **named: Any
    ) -> After | None:
        if rank is None:
            return None
        from jupyter_gpudoc.model.events.ranks import GroupJoined
        from jupyter_gpudoc.sources.trace.flight_recorder import dumps, turn_on, turned_off_by

        tracer, site = self.tracer, self.tracer.here()
        tracer.catch_up()
        own = members[rank] if members else rank
        if not members:
            self._become(own, size)
        if "nccl" in str(backend):
            self._plan(size, site)
        name = str(rest[1] if len(rest) > 1 else named.get("group_name"))
        tracer.emit(GroupJoined(name=name, backend=str(backend), rank=own, size=size, site=site))
        if not self._joined:
            turn_on()
        if variable := turned_off_by():
            text = f"`{variable}=0` turns torch's flight recorder off. Without it, gpudoc cannot "
            tracer.note("flight recorder", text + "tell a late rank from a different collective.")
        self._joined = bool(dumps())
        if not self._joined:
            self._note_unread("has no flight recorder")
        return lambda error: tracer.notify("observe", site)

    def _become(self, rank: int, size: int | None) -> None:
        tracer = self.tracer
        process, identity = tracer.state.process, tracer.state.latest(Identified)
        if (process.rank, process.world_size) != (rank, size):
            local_rank = describe_process().local_rank
            tracer.emit(replace(process, rank=rank, world_size=size, local_rank=local_rank))
        if identity and identity.job != job_key():
            since = time.monotonic() - identity.clock
            clocks = {"clock": identity.clock + since, "file_clock": identity.file_clock + since}
            tracer.emit(replace(identity, job=job_key(), **clocks))  # type: ignore[arg-type]

    def _plan(self, ranks: int, site: Site | None) -> None:
        if self._planned or ranks < 2:
            return
        self._planned = True
        # Its probes would add a fifth to the time that gpudoc takes to load.
        from jupyter_gpudoc.sources.trace.nccl_plan import read_plan

        if plan := read_plan(ranks, os.environ):
            plan.site = site
            self.tracer.emit(plan)
            self.tracer.announce()

    def _note_unread(self, problem: str) -> None:
        text = f"This version of PyTorch {problem}, so gpudoc cannot list its collectives."
        self.tracer.note("flight recorder", text)


WATCHER = RankWatcher
