"""A real Jupyter server on loopback with gpudoc's extension, and kernels of that server."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
from jupyter_client import BlockingKernelClient

from tests.support.kernel import ROOT
from tests.support.ports import free_ports_config

WAIT_SECONDS = 120
BASE_URL = "/user/ada/"
MIB = 1 << 20

# These cells need only libcuda, the real one or the stand-in.
START_DRIVER = "import ctypes, os\ncuda = ctypes.CDLL('libcuda.so.1')\ncuda.cuInit(0);"
TOO_LATE = "limit = 1\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'"


def allocation(mebibytes):
    return f"""{START_DRIVER}
context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t({mebibytes * MIB})) == 0"""


def until(read):
    """Its first value that is true."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (value := read()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)
    return value


def once_listening(server, runtime_folder):
    """Its runtime file. A server logs that it is running, then writes that, and then listens."""

    def read():
        assert server.process.poll() is None, server.log
        with suppress(ValueError, ConnectionRefusedError):
            (file,) = runtime_folder.glob("jpserver-*.json")
            details = json.loads(file.read_text())
            socket.create_connection(("127.0.0.1", details["port"])).close()
            return details

    return until(read)


def kill_kernel(server_process, kernel_id):
    children = psutil.Process(server_process.pid).children()
    (kernel,) = (each for each in children if kernel_id in " ".join(each.cmdline()))
    kernel.kill()


def extension_enabled(folder):
    """The environment in which Jupyter reads the file that a wheel installs."""
    folder = Path(folder, "enabled")
    folder.mkdir()
    (folder / "jupyter_server_config.d").symlink_to(ROOT / "jupyter-config")
    return {"JUPYTER_CONFIG_PATH": str(folder)}


def add_kernelspec(data_folder, name, *, launcher=(), env=None, python=sys.executable):
    argv = [*launcher, str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": name, "language": "python", "env": env or {}}
    folder = Path(data_folder, "kernels", name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.json").write_text(json.dumps(spec))


class Server:
    def __init__(self, folder, *, env=None, arguments=(), python=sys.executable):
        self.folder, self.token = Path(folder), secrets.token_hex(16)
        self.kernels = []
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "GPUDOC_DIR": str(self.folder / "recordings"),
            "IPYTHONDIR": str(self.folder / "ipython"),
            "JUPYTER_CONFIG_DIR": free_ports_config(self.folder / "config"),
            "JUPYTER_DATA_DIR": str(self.folder / "data"),
            "JUPYTER_RUNTIME_DIR": str(self.folder / "runtime"),
            **extension_enabled(self.folder),
            **(env or {}),
        }
        environment.pop("PYTEST_CURRENT_TEST", None)
        add_kernelspec(self.folder / "data", "python3", python=python)
        command = [
            *(python, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1"),
            *("--port=0", f"--ServerApp.base_url={BASE_URL}"),
            *(f"--IdentityProvider.token={self.token}", "--KernelRestarter.time_to_dead=0.5"),
            *arguments,
        ]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait(self):
        self._port = once_listening(self, self.folder / "runtime")["port"]

    def request(self, method, route, body=None, *, token=None, base_url=BASE_URL):
        """The status, and the answer's text. The route is sent exactly as given."""
        token = self.token if token is None else token
        connection = HTTPConnection("127.0.0.1", self._port, timeout=WAIT_SECONDS)
        headers = {"Authorization": f"token {token}"} if token else {}
        try:
            connection.request(method, base_url + route, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def json(self, route, method="GET", body=None):
        status, text = self.request(method, route, body)
        assert status < 300, text + self.log
        return json.loads(text or "null")

    def start_kernel(self, notebook="work.ipynb", *, spec="python3", load=True):
        body = {"path": notebook, "name": notebook, "type": "notebook", "kernel": {"name": spec}}
        # A kernel that was deleted while it restarted keeps its session, and would be reused.
        if notebook in [each["path"] for each in self.json("api/sessions")]:
            body["path"] = f"{secrets.token_hex(4)}/{notebook}"
        kernel = ServedKernel(self, self.json("api/sessions", "POST", body))
        # Listed first, so that it is closed even if it never answers.
        self.kernels.append(kernel)
        kernel.connect()
        if load:
            kernel.run("%load_ext gpudoc")
        return kernel

    def stop_kernels(self):
        while self.kernels:
            self.kernels.pop().close()

    def close(self):
        for kernel in self.kernels:
            kernel.client.stop_channels()
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.kill()
        self.process.wait()


class ServedKernel:
    def __init__(self, server, session):
        self.server, self.session, self.id = server, session["id"], session["kernel"]["id"]
        self.client = None

    def connect(self):
        if self.client:
            self.client.stop_channels()
        self.client = BlockingKernelClient()
        self.client.load_connection_file(self.server.folder / f"runtime/kernel-{self.id}.json")
        self.client.start_channels(hb=False)
        self.client.kernel_info(reply=True, timeout=WAIT_SECONDS)

    def run(self, code):
        reply = self.client.execute(code, reply=True, timeout=WAIT_SECONDS)["content"]
        assert reply["status"] == "ok", reply.get("traceback")

    def get(self, route=""):
        return self.server.json(f"gpudoc/kernels/{self.id}{route}")

    def recorded(self, section):
        """That section of the recording, once it has something."""
        return until(lambda: (self.get()["recording"] or {}).get(section))

    def close(self):
        self.client.stop_channels()
        self.server.request("DELETE", f"api/kernels/{self.id}")


@contextmanager
def running_server(folder, **options):
    server = Server(folder, **options)
    try:
        server.wait()
        yield server
    finally:
        server.close()
