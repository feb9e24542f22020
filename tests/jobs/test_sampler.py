"""The sampling thread does no harm, and instruments reach every process of a job."""

import shutil
import subprocess
import sys

import pytest

from jupyter_gpudoc.model.series import HOST_MEMORY
from jupyter_gpudoc.sources.trace.instruments import JOB_VARIABLE

# The import of a package starts the thread.
SAMPLED = "import os, package\nthreads = lambda: len(os.listdir('/proc/self/task'))\n"


@pytest.fixture(autouse=True)
def _package(job):
    job.write("", "package.py")


@pytest.fixture
def newer_python():
    for python in (sys.executable, *(shutil.which(f"python3.{minor}") for minor in range(12, 16))):
        check = "import sys; sys.exit(sys.version_info < (3, 12))"
        if python and not subprocess.run([python, "-c", check], capture_output=True).returncode:
            return python
    pytest.skip("needs Python 3.12 or later")


def test_a_job_can_block_a_signal_and_wait_for_it(job):
    source = """
import signal, time
assert threads() > 1
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
os.kill(os.getpid(), signal.SIGUSR1)
time.sleep(0.2)
print(signal.sigwait({signal.SIGUSR1}).name, signal.pthread_sigmask(signal.SIG_BLOCK, ()) == {10})
"""
    done = job.run(job.write(SAMPLED + source))
    assert (done.returncode, done.stdout) == (0, "SIGUSR1 True\n")


def test_a_fork_does_not_warn_of_the_thread_which_then_goes_on(job, newer_python):
    source = """
import multiprocessing, pty
for fork in [os.fork, lambda: pty.fork()[0]] * 20:
    if fork() == 0:
        os._exit(0)
    os.wait()
    assert threads() > 1
worker = multiprocessing.get_context("fork").Process(target=os.getpid)
worker.start()
worker.join()
"""
    done = job.run([newer_python, "-Walways", job.write(SAMPLED + source)[1]])
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fork_still_warns_of_the_jobs_own_thread(job, newer_python):
    source = "import threading, time\nthreading.Timer(1, int).start()\nos.fork() or os._exit(0)"
    done = job.run([newer_python, job.write(SAMPLED + source)[1]])
    assert "train.py:5: DeprecationWarning" in done.stderr


def test_a_script_gets_a_series_of_its_memory_with_its_lines(job):
    source = """
import glob, time
kept = b"x" * 300_000_000
while not any('"point"' in open(f).read() for f in glob.glob("job-*/**/*.jsonl", recursive=True)):
    time.sleep(0.1)
"""
    job.run(job.write(SAMPLED + source))
    series = max((state.series(HOST_MEMORY) for state in job.report().states), key=lambda s: s.peak)
    assert 100e6 < series.peak < 400e6
    assert series.points[-1].site.file == "train.py"


def test_an_instrument_is_on_in_every_process_and_says_what_it_changes(job):
    source = """
import os, subprocess, sys
print(os.environ.pop("CUDA_LAUNCH_BLOCKING"), os.environ.pop("NCCL_DEBUG"), flush=True)
if not sys.argv[1:]:
    subprocess.run([sys.executable, "train.py", "child"])
"""
    done = job.run(job.write(source), env={JOB_VARIABLE: "sync,nccl-log,absent"})
    assert done.stdout == "1 INFO\n1 INFO\n"
    notes = "\n".join(job.report().notes)
    assert "gpudoc has set `CUDA_LAUNCH_BLOCKING=1`" in notes
    assert "could not turn on `absent`: there is no such instrument" in notes


def test_quoting_a_line_does_not_run_the_jobs_own_tokenize(job, newer_python):
    job.write("print('own tokenize')", "tokenize.py")
    done = job.run([newer_python, job.write(SAMPLED)[1]])
    assert (done.returncode, done.stdout) == (0, "")


FORKS_DURING_A_TICK = """
import os, signal, threading
from jupyter_gpudoc.interfaces.notebook.session import current
from jupyter_gpudoc.sources.trace.watchers.long_lines import LongLineWatcher
is_half_way = threading.Event()
current.tracer.watcher(LongLineWatcher).tick = lambda sample: __import__("slow")
is_half_way.wait()
if (child := os.fork()) == 0:
    signal.alarm(20)
    import slow
    os._exit(0)
os.waitpid(child, 0)[1]
"""


def test_a_child_can_import_what_a_tick_was_importing_at_the_fork(start_kernel, tmp_path):
    slow = "import __main__, time\n__main__.is_half_way.set()\ntime.sleep(0.3)"
    (tmp_path / "slow.py").write_text(slow)
    assert start_kernel(path=[tmp_path]).run(FORKS_DURING_A_TICK).value == "0"


THEN_TICKS = """
import time
from jupyter_gpudoc.interfaces.launch.boot import tracer
from jupyter_gpudoc.sources.trace.watchers.long_lines import LongLineWatcher
ticks, deadline = [], time.monotonic() + 20
tracer.watcher(LongLineWatcher).tick = ticks.append
while not ticks and time.monotonic() < deadline:
    time.sleep(0.05)
print("sampled" if ticks else "not sampled")
"""


@pytest.mark.parametrize("version", ["own", "newer"])
def test_an_interrupt_during_a_fork_arrives_and_sampling_goes_on(job, request, version):
    python = sys.executable if version == "own" else request.getfixturevalue("newer_python")
    # This handler comes before gpudoc's, and runs no Python, so the signal is still pending.
    site = "import _thread, os\nos.register_at_fork(after_in_parent=_thread.interrupt_main)"
    job.write(site, "site/sitecustomize.py")
    source = """
try:
    os.fork() or os._exit(0)
except KeyboardInterrupt:
    print("interrupted")
"""
    command = [python, job.write(SAMPLED + source + THEN_TICKS)[1]]
    # `gpudoc run` forks too, so only the job gets the folder.
    done = job.run(["sh", "-c", 'PYTHONPATH=$PYTHONPATH:site exec "$@"', "-", *command])
    assert (done.stdout, done.stderr) == ("interrupted\nsampled\n", "")


def test_sampling_goes_on_after_a_fork_that_fails(job, newer_python):
    source = """
import sys
def refuse(event, _):
    if event == "os.fork":
        raise BlockingIOError
sys.addaudithook(refuse)
try:
    os.fork()
except BlockingIOError:
    print("refused")
"""
    done = job.run([newer_python, job.write(SAMPLED + source + THEN_TICKS)[1]])
    assert (done.stdout, done.stderr) == ("refused\nsampled\n", "")
