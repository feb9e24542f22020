"""Ports that stay free until a kernel or a launcher binds them.

Jupyter asks the system for a port and lets it go. A parallel test can then be given the same one,
and the kernel dies or hangs as it starts.
"""

import random
import socket
from pathlib import Path

from jupyter_client.connect import LocalPortCache

# Below those that the system hands out: Linux starts at 32768, and gVisor at 16000.
PORTS = range(10000, 16000)
# By then the oldest is bound or done with.
KEPT_CLAIMS = 100
_claims = []


def free_port():
    """The claim on it is the UDP port of the same number, which other test processes can see."""
    # Tests seed the global generator.
    for port in random.Random().sample(PORTS, len(PORTS)):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > KEPT_CLAIMS:
            _claims.pop(0).close()
        return port
    raise OSError(f"no port in {PORTS} is free")


def give_kernels_free_ports():
    LocalPortCache.find_available_port = lambda _cache, _ip: free_port()


def free_ports_config(folder):
    """Makes a `JUPYTER_CONFIG_DIR` that does the same for a Jupyter in another process."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    # By path, since an installed gpudoc is tested without the checkout on its path.
    code = f"import runpy\nrunpy.run_path({__file__!r})['give_kernels_free_ports']()\n"
    Path(folder, "jupyter_config.py").write_text(code)
    return str(folder)
