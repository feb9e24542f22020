"""Takes a process's events: into its state, and onto the disk."""

from __future__ import annotations

import os
import sys
import threading
import time
from pathlib import Path

from jupyter_gpudoc import __version__
from jupyter_gpudoc.frameworks.catalogue import catalogue
from jupyter_gpudoc.journal.folder import FOLDER_VARIABLE
from jupyter_gpudoc.journal.redaction import redact_event
from jupyter_gpudoc.journal.trimming import START_EVENTS, worth_keeping
from jupyter_gpudoc.journal.writer import JournalWriter, journal_path
from jupyter_gpudoc.model.events import Event
from jupyter_gpudoc.model.events.process import Note, ProcessStarted
from jupyter_gpudoc.model.state import State
from jupyter_gpudoc.sources.trace.signals import is_from_a_signal

UNSAVED = "journal"

# torchrun, Open MPI, Horovod, MPICH and Slurm. The innermost launcher comes first.
_RANK_VARIABLES = (
    ("RANK", "LOCAL_RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_LOCAL_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"),
)


def describe_process(*, interactive: bool = False, kernel_id: str | None = None) -> ProcessStarted:
    names = next((names for names in _RANK_VARIABLES if names[0] in os.environ), ("", "", ""))
    rank, local_rank, world_size = (_number(os.environ.get(name, "")) for name in names)
    return ProcessStarted(
        pid=os.getpid(),
        parent_pid=os.getppid(),
        host=os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", ""),
        started_at=time.time(),
        version=__version__,
        python=sys.version.split()[0],
        executable=sys.executable,
        interactive=interactive,
        kernel_id=kernel_id,
        notebook=os.environ.get("JPY_SESSION_NAME") if kernel_id else None,
        rank=rank,
        local_rank=local_rank,
        world_size=world_size,
        environment=catalogue().listed(os.environ),
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


class Recorder:
    """Nothing is imported under its lock: an importing thread may be waiting for it."""

    def __init__(self, folder: Path, process: ProcessStarted) -> None:
        redact_event(process)
        self.folder = folder
        self.state = State([process])
        self.path: Path | None = None
        # Whether anything has happened that a rule could object to.
        self.eventful = False
        self._writer: JournalWriter | None = None
        self._start: list[Event] = [process]
        self._opened = False
        self._lock = threading.RLock()
        self._began = time.monotonic()

    def open(self) -> None:
        """Starts the journal with what is known so far. The first eventful event also does."""
        with self._lock:
            if self._opened:
                return
            self._opened = True
            process = self.state.process
            path = journal_path(self.folder, process.host, process.pid, process.kernel_id)
            try:
                self._write_afresh(path)
                self.path = path
            except OSError as error:
                self._give_up(error)

    def emit(self, event: Event) -> None:
        redact_event(event)
        with self._lock:
            if event.wakes_rules():
                self.eventful = True
                self.open()
            event.seq = 0
            event.time = round(time.monotonic() - self._began, 6)
            self.state.add(event)
            if len(self._start) < START_EVENTS:
                self._start.append(event)
            try:
                if (writer := self._writer) is not None and not writer.append(event):
                    writer.close()
                    self._writer = None
                    self._write_afresh(writer.path)
            except OSError as error:
                self._give_up(error)

    def close(self) -> None:
        """Takes no lock, since a forked child calls it on the copy of its parent's recorder."""
        writer, self._writer, self._opened = self._writer, None, True
        if writer is not None:
            writer.close()

    def _write_afresh(self, path: Path) -> None:
        events = worth_keeping(self._start, self.state)
        self._writer = JournalWriter(path, events, aside=not self.state.process.interactive)

    def _give_up(self, error: OSError) -> None:
        if is_from_a_signal(error):  # TimeoutError is an OSError.
            raise error
        self.close()
        text = (
            f"gpudoc cannot write its recording in {self.folder} ({error.strerror}). Findings "
            f"still appear, but will not outlive this process. Set {FOLDER_VARIABLE} to move it."
        )
        self.state.add(Note(topic=UNSAVED, text=text))
