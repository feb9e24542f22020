"""Runs real jobs under `gpudoc run`."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from jupyter_gpudoc.recordings.recording import recording_in
from jupyter_gpudoc.rules.process_status import standings
from tests.support.ports import free_port

ROOT = Path(__file__).resolve().parents[2]
GPUDOC = [sys.executable, "-m", "gpudoc"]
JOB_SECONDS = 150


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def in_namespaces(flags, setup):
    """A command prefix that runs `setup` in new namespaces first, or a skip."""
    prefix = ["unshare", f"-r{flags}", "sh", "-c", f'{setup} && exec "$@"', "-"]
    try:
        with tempfile.TemporaryDirectory() as folder:
            trial = subprocess.run([*prefix, "true"], capture_output=True, text=True, cwd=folder)
    except FileNotFoundError:
        pytest.skip("unshare is not installed")
    if trial.returncode:
        pytest.skip(f"namespaces are not allowed here: {trial.stderr.strip()}")
    return prefix


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def old_python(version):
    """From PATH or pyenv, or a skip."""
    environment = {**os.environ, "PYENV_VERSION": version}
    with suppress(OSError, subprocess.CalledProcessError):
        command = [f"python{version}", "-c", "import sys; print(sys.executable)"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip()
    return pytest.skip(f"python{version} is not on PATH")


def monitors_of(pid):
    """A monitor is nobody's child, and is known by the pid that it was given."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if len(words) > 6 and "monitor.process" in words[4] and words[6] == str(pid):
            found.append(process)
    return found


def faults(report):
    assert not [note for note in report.notes if "gpudoc had a fault" in note or "rule for" in note]
    return [finding for finding in report.findings if finding.is_fault]


def codes(report):
    return [finding.code for finding in faults(report)]


def rows(report):
    return {row.name: row for row in standings(report.states)}


class Job:
    """A working folder with scripts in it. Recordings go to `recordings`."""

    def __init__(self, folder):
        self.folder = folder
        self.recordings = folder / "job-recordings"

    def write(self, source, name="train.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return [sys.executable, name]

    def torchrun(self, source, ranks=2):
        self.write(source)
        address = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
        return [*launcher, *address, "train.py"]

    @contextmanager
    def started(self, command, *, env=None, prefix=(), flags=(), bare=False, **options):
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", **(env or {})}
        paths = (environment.get("PYTHONPATH"), str(ROOT))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        launcher = [] if bare else [*GPUDOC, "run", "--dir", self.recordings, *flags, "--"]
        with subprocess.Popen(
            [*prefix, *launcher, *command],
            cwd=self.folder,
            env=environment,
            start_new_session=True,
            **streams,
        ) as process:
            try:
                yield process
            finally:
                # torchrun's ranks have groups of their own, and it ends them when asked.
                for number in (signal.SIGTERM, signal.SIGKILL):
                    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                        os.killpg(process.pid, number)
                        process.wait(40)

    def run(self, command, *, stdin_text=None, **options):
        with self.started(command, stdin=subprocess.PIPE, **options) as process:
            output = process.communicate(stdin_text, timeout=JOB_SECONDS)
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def report(self, *, ask=False):
        recording = recording_in(self.recordings)
        if ask:
            recording.ask()
        return recording.report()

    def report_json(self):
        command = [*GPUDOC, "report", self.recordings, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        assert not done.stderr
        return json.loads(done.stdout)

    def recorded_bytes(self):
        return b"".join(path.read_bytes() for path in self.recordings.rglob("*") if path.is_file())

    def wait_for(self, name):
        wait_until((self.folder / name).exists, JOB_SECONDS)
