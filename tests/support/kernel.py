"""Drives a real ipykernel."""

import importlib.util
import json
import os
import queue
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

from tests.support.ports import give_kernels_free_ports

ROOT = Path(__file__).resolve().parents[2]
CELL_SECONDS = 200


class KernelDiedError(Exception):
    pass


@dataclass
class CellResult:
    count: int = 0
    status: str = ""
    stdout: str = ""
    stderr: str = ""
    value: str | None = None
    error: dict | None = None
    displays: list = field(default_factory=list)
    updates: list = field(default_factory=list)
    messages: list = field(default_factory=list)

    @property
    def shown(self):
        return "\n".join(bundle.get("text/plain", "") for bundle in self.displays)

    @property
    def html(self):
        return "\n".join(bundle.get("text/html", "") for bundle in self.displays)

    def take(self, message):
        self.messages.append(message)
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            setattr(self, content["name"], getattr(self, content["name"]) + content["text"])
        elif kind == "execute_result":
            self.value = content["data"]["text/plain"]
        elif kind == "display_data":
            self.displays.append(content["data"])
        elif kind == "update_display_data":
            self.updates.append(content["data"])
        elif kind == "error":
            self.error = content


class Kernel:
    """A kernel that works in `folder` and keeps its recordings in `state_folder`."""

    def __init__(self, folder, *, python=sys.executable, env=None, path=(), launcher=()):
        self.folder = Path(folder)
        self.state_folder = self.folder / "recordings"
        environment = {
            **os.environ,
            "GPUDOC_DIR": str(self.state_folder),
            "IPYTHONDIR": str(self.folder / "ipython"),
            "PYTHONPATH": os.pathsep.join(
                filter(None, [*map(str, path), str(ROOT), os.environ.get("PYTHONPATH")])
            ),
            **(env or {}),
        }
        # With this set, ipykernel stops capturing native output, unlike a user's kernel.
        environment.pop("PYTEST_CURRENT_TEST", None)
        # An installed package has its bytecode; without it each kernel would compile gpudoc anew.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        argv = [*launcher, str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        argv.append("--log-level=ERROR")
        give_kernels_free_ports()
        self.manager = KernelManager()
        self.manager._kernel_spec = KernelSpec(argv=argv, language="python")
        self.manager.start_kernel(cwd=str(self.folder), env=environment)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=CELL_SECONDS)

    def send(self, code, *, history=True):
        return self.client.execute(code, store_history=history, stop_on_error=False)

    def collect(self, request, *, timeout=CELL_SECONDS):
        result = CellResult()
        deadline = time.monotonic() + timeout
        while True:
            message = self._next(self.client.get_iopub_msg, request, deadline)
            if message["content"].get("execution_state") == "idle":
                break
            result.take(message)
        reply = self._next(self.client.get_shell_msg, request, deadline)["content"]
        result.count, result.status = reply.get("execution_count"), reply["status"]
        return result

    def run(self, code, *, may_fail=False, history=True, timeout=CELL_SECONDS):
        result = self.collect(self.send(code, history=history), timeout=timeout)
        assert may_fail or result.status == "ok", "\n".join(result.error["traceback"])
        return result

    def evaluate(self, expression):
        """The value of an expression, through JSON, with no effect on the cell numbers."""
        code = f"print('\\n' + __import__('json').dumps({expression}))"
        return json.loads(self.run(code, history=False).stdout.splitlines()[-1])

    def report(self):
        # pytest shows this if the test fails.
        for log in self.state_folder.glob("gpudoc.log"):
            print(log.read_text())
        return self.evaluate("__import__('gpudoc').report().to_dict()")

    def faults(self):
        """The findings that are errors or warnings."""
        return [found for found in self.report()["findings"] if found["severity"] != "info"]

    def restart(self):
        """As Jupyter does after a death: the same id, and a new process."""
        self.manager.restart_kernel(now=True)
        self.client.wait_for_ready(timeout=CELL_SECONDS)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def _next(self, receive, request, deadline):
        while time.monotonic() < deadline:
            try:
                message = receive(timeout=0.5)
            except queue.Empty:
                if not self.manager.is_alive():
                    raise KernelDiedError from None
            else:
                if message["parent_header"].get("msg_id") == request:
                    return message
        raise TimeoutError("the cell did not end")


def needs(*packages):
    """Skips a test where a framework is not installed, as under `make oldest`."""
    missing = [name for name in packages if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def kept_apart(package):
    """The folder of a package that `make test` installs by itself. Skips without it."""
    if not (folder := ROOT / f".venv-{package}").is_dir():
        pytest.skip(f"{package} is not installed in {folder.name}")
    return folder


def place(finding, role):
    """Cell and line of a finding's cause or symptom, or None if it has none."""
    found = [each for each in finding["locations"] if each["role"] == role]
    return (found[0].get("cell"), found[0].get("line")) if found else None
