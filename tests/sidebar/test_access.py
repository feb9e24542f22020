import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import START_DRIVER, TOO_LATE, add_kernelspec, running_server, until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("access")]

ROUTES = [
    ("GET", "gpudoc/gpus"),
    ("GET", "gpudoc/kernels/{}"),
    ("GET", "gpudoc/kernels/{}/gpus"),
    ("GET", "gpudoc/kernels/{}/report"),
    ("POST", "gpudoc/kernels/{}/stacks"),
    ("GET", "gpudoc/kernels/{}/file?name=unnamed.py"),
    ("DELETE", "gpudoc/kernels/{}/death"),
]
ALLOWED = [200] * 5 + [404, 200]
REFUSED = [403] * len(ROUTES)
AUTHORIZER = """
from pathlib import Path
from jupyter_server.auth import Authorizer

class ByFile(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        rules = Path("allowed").read_text()
        if (action, resource) == ("execute", "kernels"):
            return "no code" not in rules
        return resource != "gpudoc" or action in rules

c.ServerApp.authorizer_class = ByFile
"""


def statuses(server, kernel_id, **options):
    return [server.request(verb, route.format(kernel_id), **options)[0] for verb, route in ROUTES]


def test_every_route_needs_the_token_and_the_base_url(server):
    kernel = server.start_kernel()
    assert statuses(server, kernel.id) == ALLOWED
    assert statuses(server, kernel.id, token="") == REFUSED
    assert statuses(server, kernel.id, token="wrong") == REFUSED
    assert 200 not in statuses(server, kernel.id, base_url="/")


def test_only_the_id_of_a_running_kernel_is_taken(server):
    kernel = server.start_kernel()
    (journal,) = (server.folder / "recordings").glob(f"*{kernel.id}.jsonl")
    tricks = ["..", "%2e%2e", "*", f"{kernel.id}%00", f"..%2Frecordings%2F{journal.name}"]
    tricks += [journal.name, journal.stem, str(journal).replace("/", "%2F"), kernel.id[:8]]
    for trick in [*tricks, "x" * 5000]:
        assert statuses(server, trick)[1:] == [404] * 6, trick
    server.stop_kernels()
    assert statuses(server, kernel.id)[1:] == [404] * 6


def test_only_a_file_that_the_panel_shows_is_given(server):
    (server.folder / "helper.py").write_text(f"import os\n{TOO_LATE}")
    (server.folder / "unnamed.py").write_text("")
    kernel = server.start_kernel()
    kernel.run(f"{START_DRIVER}\nimport helper")
    assert kernel.recorded("findings")
    assert kernel.get("/file?name=helper.py")["editable"] == "helper.py"
    for name in ("unnamed.py", server.folder / "helper.py", "log"):
        assert server.request("GET", f"gpudoc/kernels/{kernel.id}/file?name={name}")[0] == 404


def test_a_named_file_outside_the_root_is_given_only_if_it_is_python(server, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    script, other = outside / "helper.py", outside / "notes.txt"
    script.write_text(f"import os\n{TOO_LATE}"), other.write_text("private")
    (link := server.folder / "linked.py").symlink_to(script)
    kernel = server.start_kernel()
    kernel.run(f"{START_DRIVER}\nimport linked")
    assert kernel.recorded("findings")
    route = f"gpudoc/kernels/{kernel.id}/file?name="
    assert kernel.get("/file?name=linked.py")["text"] == script.read_text()
    assert server.request("GET", f"{route}{other}")[0] == 404
    link.unlink(), link.symlink_to(other)
    assert server.request("GET", f"{route}linked.py")[0] == 409


def test_the_servers_authorizer_decides(tmp_path):
    (tmp_path / "rules.py").write_text(AUTHORIZER)
    (tmp_path / "allowed").write_text("")
    with running_server(tmp_path, arguments=["--config=rules.py"]) as server:
        kernel = server.start_kernel()
        for allowed, expected in [
            ("", REFUSED),
            ("read write", [200] * 4 + [403, 403, 200]),
            ("execute", [403] * 4 + [200, 404, 403]),
            ("read write execute, no code", [200] * 5 + [403, 200]),
        ]:
            (tmp_path / "allowed").write_text(allowed)
            assert statuses(server, kernel.id) == expected


def test_polls_do_not_keep_an_idle_server_from_being_culled(server):
    before = server.json("api/status")["last_activity"]
    time.sleep(0.01)
    server.json("gpudoc/gpus")
    assert server.json("api/status")["last_activity"] == before


def test_a_hung_driver_holds_up_neither_requests_nor_the_servers_exit(tmp_path, standin):
    hung = {**standin, "STANDIN_SLOW_MS": "3600000"}
    with running_server(tmp_path, env=hung) as server:
        kernel = server.start_kernel(load=False)
        kernel.run("%env STANDIN_SLOW_MS=0\n%load_ext gpudoc")
        with ThreadPoolExecutor(8) as clients:
            answers = list(clients.map(server.json, ["gpudoc/gpus"] * 8))
        assert all("driver has not answered" in answer["problem"] for answer in answers)

        kernel.run(START_DRIVER)
        kernel.run(TOO_LATE)
        assert kernel.recorded("findings")[0]["code"] == "env-set-too-late"
        assert server.json("api/contents")["type"] == "directory"
        assert "driver has not answered" in kernel.get("/gpus")["problem"]

        server.json("api/shutdown", "POST")
        until(lambda: server.process.poll() is not None)


def test_the_server_imports_no_framework_and_does_not_start_cuda(tmp_path, standin):
    env = {**standin, "PYTHONPROFILEIMPORTTIME": "1", "STANDIN_LOG": "1"}
    with running_server(tmp_path, env=env) as server:
        quiet = ["env", "-u", "PYTHONPROFILEIMPORTTIME", "-u", "STANDIN_LOG"]
        add_kernelspec(tmp_path / "data", "quiet", launcher=quiet)
        kernel = server.start_kernel(spec="quiet")
        kernel.run(START_DRIVER)
        kernel.run(TOO_LATE)
        assert kernel.recorded("findings")
        assert statuses(server, kernel.id) == ALLOWED
        imported = {line.rpartition("|")[2].strip() for line in server.log.splitlines()}
        assert {"pynvml", "jupyter_gpudoc.rules.engine"} <= imported
        assert not imported & {"torch", "tensorflow", "jax", "cupy", "numba"}
        assert "cuInit" not in server.log
