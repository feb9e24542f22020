"""A signal that comes while gpudoc is at work in a forked worker does what it does without it."""

import pytest

# A launcher's handler raises, and its forked workers inherit it.
START = """
import multiprocessing, os, signal, time
from jupyter_gpudoc.sources.trace.recorder import Recorder
from jupyter_gpudoc.sources.trace.watchers.sampler import Sampler
def stop(*_):
    raise {error}
signal.signal(signal.SIGTERM, stop)
parent = os.getpid()
def signal_during(kind, name):
    plain = getattr(kind, name)
    def struck(self):
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGTERM)
        plain(self)
    setattr(kind, name, struck)
def status_of(work):
    worker = multiprocessing.get_context("fork").Process(target=work)
    try:
        worker.start()
    finally:
        if os.getpid() != parent:
            print("the worker is running its parent's code", flush=True)
    worker.join()
    return worker.exitcode
"""
ERRORS = ["RuntimeError", "TimeoutError", "SystemExit(7)", "KeyboardInterrupt"]


@pytest.fixture
def run(job):
    def output(source, error="RuntimeError"):
        done = job.run(job.write(START.format(error=error) + source))
        return done.stdout, done.stderr

    return output


@pytest.mark.parametrize("error", ERRORS)
def test_a_worker_that_is_exiting_still_exits(run, error):
    source = "signal_during(Sampler, 'stop')\nprint(status_of(lambda: os._exit(3)), status_of(int))"
    assert run(source, error) == ("3 0\n", "")


@pytest.mark.parametrize("error", ERRORS)
def test_a_worker_that_is_starting_gets_the_signal(run, error):
    # Not through multiprocessing, which has code of its own before the worker's.
    source = """
signal_during(Recorder, "close")
if (child := os.fork()) == 0:
    try:
        time.sleep(10)
    except BaseException as error:
        print(type(error).__name__, flush=True)
    os._exit(0)
os.waitpid(child, 0)
"""
    assert run(source, error) == (error.partition("(")[0] + "\n", "")


def test_a_starting_worker_with_no_handler_dies_at_once(run):
    source = """
signal.signal(signal.SIGTERM, signal.SIG_DFL)
signal_during(Recorder, "close")
print(status_of(int))
"""
    assert run(source) == ("-15\n", "")


def test_a_signal_that_the_job_has_blocked_waits_for_it(run):
    source = """
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
signal_during(Recorder, "close")
def look():
    print(*map(int, [*signal.sigpending(), *signal.pthread_sigmask(signal.SIG_BLOCK, ())]))
status_of(look)
"""
    assert run(source) == ("15 15\n", "")


def test_a_signal_that_comes_too_soon_to_be_put_off_still_leaves_the_worker_its_own_journal(run):
    source = """
import sys
from jupyter_gpudoc.interfaces.launch.boot import tracer
def struck(number):
    if os.getpid() != parent:
        signal.getsignal = plain
        signal.raise_signal(signal.SIGTERM)
    return plain(number)
plain, signal.getsignal, sys.unraisablehook = signal.getsignal, struck, id
own = tracer.journal_path
status_of(lambda: print(signal.getsignal is plain, tracer.journal_path not in (own, None)))
"""
    assert run(source) == ("True True\n", "")
