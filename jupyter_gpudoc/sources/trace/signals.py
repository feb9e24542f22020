"""Keeps a hook from losing what the program's signal handlers raise."""

import os
import signal
import traceback
from _thread import start_new_thread
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep

# Long enough for a child to leave its fork handlers and reach its own code.
_PUT_OFF_SECONDS = 0.05


def is_from_a_signal(error: BaseException) -> bool:
    """The program's handler may run in the middle of a hook, and raise its own timeout there."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = [getattr(getattr(each, "func", each), "__code__", None) for each in handlers]
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


@contextmanager
def signals_put_off() -> Iterator[None]:
    """For a child's fork handler, where Python drops whatever a signal's handler raises.

    Signals that come meanwhile are sent again shortly. One with no Python handler is left alone.
    """
    handled = {number for number in range(1, signal.NSIG) if callable(signal.getsignal(number))}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        # This call sets the mask, and may then raise for a signal that came just before it.
        signal.pthread_sigmask(signal.SIG_BLOCK, handled)
        yield
    finally:
        for number in signal.sigpending() & (handled - mask):
            start_new_thread(_send_again, (signal.sigwait([number]),))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _send_again(number: int) -> None:
    sleep(_PUT_OFF_SECONDS)
    os.kill(os.getpid(), number)
