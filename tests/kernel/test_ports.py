"""The tests' own kernels must not lose a port to a parallel test."""

import socket
import subprocess
import sys

import pytest

from tests.support import ports
from tests.support.kernel import ROOT, needs
from tests.support.server import running_server


def ports_of(client):
    return {port for name, port in client.get_connection_info().items() if name.endswith("_port")}


def test_another_process_is_not_given_a_claimed_port():
    port = ports.free_port()
    code = f"from tests.support import ports\nports.PORTS = [{port}]\nports.free_port()"
    other = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert f"no port in [{port}] is free" in other.stderr


def test_a_port_in_use_is_not_given(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr(ports, "PORTS", [listener.getsockname()[1]])
        with pytest.raises(OSError, match="no port"):
            ports.free_port()


def test_a_kernel_gets_claimed_ports(start_kernel):
    assert len(ports_of(start_kernel(load=False).client) & set(ports.PORTS)) == 5


@pytest.mark.slow
@needs("jupyter_server")
def test_a_servers_kernel_gets_claimed_ports(tmp_path):
    with running_server(tmp_path) as server:
        assert len(ports_of(server.start_kernel(load=False).client) & set(ports.PORTS)) == 5
