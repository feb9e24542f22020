"""A background thread that the watched program does not notice."""

import itertools
import operator
import os
import signal
import threading

# These are taken now, since gevent replaces them with its own, which run on the main thread.
from _thread import allocate_lock, get_ident, get_native_id, start_new_thread
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, update_wrapper
from pathlib import Path
from time import monotonic, sleep
from typing import Any

_STOP_SECONDS = 1.0
# The end of a cell or a job waits this long for a tick, which a sick driver may hold for ever.
TICK_WAIT_SECONDS = 5.0


class QuietThread:
    """Calls `step`, which gives the seconds until its next call.

    It is a bare thread, so code that lists or joins all threads does not meet it.
    """

    def __init__(self, step: Callable[[], float]) -> None:
        self._step = step
        self._stopping = False
        self._native_id: int | None = None
        self._asleep, self._running = allocate_lock(), allocate_lock()
        self._running.acquire()
        if not hasattr(signal, "pthread_sigmask"):
            start_new_thread(self._run, ())
            return
        # The thread inherits this mask. Else a signal that the program has blocked, to wait for
        # it, would come here and kill the process. A crash must still reach its handler.
        crashes = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - crashes)
            start_new_thread(self._run, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def wake(self) -> None:
        with suppress(RuntimeError):
            self._asleep.release()

    def stop(self) -> None:
        """Waits until the system has dropped the thread, since that is what a fork counts."""
        self._stopping, deadline = True, monotonic() + _STOP_SECONDS
        self.wake()
        self._running.acquire(timeout=_STOP_SECONDS)
        while Path(f"/proc/self/task/{self._native_id}").exists() and monotonic() < deadline:
            sleep(0.0001)

    def _run(self) -> None:
        self._native_id = get_native_id()
        while not self._stopping:
            pause = self._step()
            # A library that asks for the current thread gets it listed, and it cannot be joined.
            threading._active.pop(get_ident(), None)  # type: ignore[attr-defined]
            self._asleep.acquire(timeout=pause)
        self._running.release()


def has_come_free(lock: Any, seconds: float | None = None) -> bool:
    """Waits for the tick that holds it."""
    if is_free := bool(lock.acquire(timeout=seconds or TICK_WAIT_SECONDS)):
        lock.release()
    return is_free


def round_fork(name: str, before: Callable[[], object], after: Callable[[], object]) -> Any:
    """`os.fork` or `os.forkpty`, with a call before it and one after it.

    Python counts the threads after its fork handlers have run, so those cannot restart a thread.
    A Python function round the fork would be blamed for a warning about the program's own
    threads, which would hide it. So the three steps are chained by built-in iterators.
    """
    fork = getattr(os, name)

    def steps(_: None) -> Iterator[Any]:
        try:
            before()
            yield fork
        finally:  # Also if the fork fails, or a signal comes during it.
            after()

    call_each = partial(map, operator.methodcaller("__call__"))
    results = map(tuple, map(call_each, map(steps, itertools.repeat(None))))
    return update_wrapper(partial(next, map(operator.itemgetter(0), results)), fork)
