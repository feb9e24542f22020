import json
import re
import sys

import pytest

from tests.support.server import START_DRIVER, TOO_LATE, add_kernelspec, kill_kernel, until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("status")]

KILL = "import os\nos.kill(os.getpid(), 9)"


def places(finding):
    return {each["role"]: (each["cell"], each["line"]) for each in finding["locations"]}


def death_by(kernel, code):
    kernel.client.execute(code)
    return until(lambda: kernel.get()["death"])


def test_findings_and_order_follow_the_kernel(server):
    kernel = server.start_kernel(load=False)
    assert kernel.get()["recording"] is None
    for verb, route in [("GET", "report"), ("POST", "stacks")]:
        status, text = server.request(verb, f"gpudoc/kernels/{kernel.id}/{route}")
        assert status == 409
        assert json.loads(text)["message"].startswith("gpudoc is not loaded")
    for cell in ("%load_ext gpudoc", START_DRIVER, TOO_LATE + "; token = 'hunter2'"):
        kernel.run(cell)
    (finding,) = kernel.recorded("findings")
    assert (finding["code"], finding["fixable"]) == ("env-set-too-late", True)
    assert places(finding) == {"cause": (2, 3), "symptom": (3, 2)}
    steps = kernel.recorded("steps")
    assert [(step["site"]["cell"], step["site"]["line"]) for step in steps][-2:] == [(2, 3), (3, 2)]
    assert steps[-1]["deeds"] == ["set CUDA_VISIBLE_DEVICES='1'"]
    assert "hunter2" not in json.dumps([kernel.get(), kernel.get("/report")])
    assert finding["title"] in kernel.get("/report")["html"]

    kernel.run("del os.environ['CUDA_VISIBLE_DEVICES']")
    until(lambda: kernel.get()["recording"]["findings"] == [])
    (timeline,) = (each for each in kernel.recorded("sections") if each["name"] == "timeline")
    assert "del os.environ" in json.dumps(timeline)
    kernel.run("%unload_ext gpudoc")
    until(lambda: kernel.get()["recording"] is None)
    kernel.run("%load_ext gpudoc")
    until(lambda: kernel.get()["recording"])


@pytest.mark.parametrize("setting", ["kernelspec", "wrapper", "cell"])
def test_a_recording_in_another_folder_is_found(server, tmp_path, setting):
    folder = tmp_path / "elsewhere"
    options = {
        "kernelspec": {"env": {"GPUDOC_DIR": str(folder)}},
        "wrapper": {"launcher": ["sh", "-c", f'GPUDOC_DIR={folder} "$@"; true', "sh"]},
    }
    add_kernelspec(server.folder / "data", setting, **options.get(setting, {}))
    kernel = server.start_kernel(spec=setting, load=False)
    if setting == "cell":
        kernel.run(f"%env GPUDOC_DIR={folder}")
    kernel.run("%load_ext gpudoc")
    assert list(folder.glob("*.jsonl"))
    if setting != "kernelspec":
        until(lambda: kernel.get()["recording"])
    assert death_by(kernel, KILL)["recorded"]


def test_nccls_version_and_groups_are_given(server):
    kernel = server.start_kernel()
    assert until(lambda: kernel.get()["recording"])["nccl"] == []
    kernel.run(
        "from jupyter_gpudoc.interfaces.notebook import session\n"
        "from jupyter_gpudoc.model.events.nccl import *\n"
        "session.current.tracer.emit(NcclRead(libraries=(NcclLibrary('libnccl.so', (2, 27, 5)),),"
        " communicators=(Communicator('0', 0, (0, 1, 2), True),)))"
    )
    version, group = kernel.recorded("nccl")
    assert version == ["version", "2.27.5"]
    assert re.fullmatch(r"ranks 0.2, connected", group[1])


def test_a_workers_crash_is_a_finding_until_the_cell_is_put_right(server):
    kernel = server.start_kernel()
    start = "import ctypes, multiprocessing\nspawn = multiprocessing.get_context('spawn')\n"
    start += "worker = spawn.Process(target=exec, args=[{!r}])\nworker.start()\nworker.join()"
    kernel.run(start.format("import ctypes; ctypes.string_at(0)"))
    assert kernel.recorded("findings")[0]["code"] == "native-crash"
    assert kernel.get()["death"] is None
    kernel.run(start.format("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"))
    until(lambda: kernel.get()["recording"]["findings"] == [])


def test_the_stacks_include_the_ranks_of_a_job_that_a_cell_runs(server):
    (server.folder / "job.py").write_text("import time\nopen('up', 'w').close()\ntime.sleep(600)")
    kernel = server.start_kernel()
    kernel.client.execute(f"%gpudoc run -- env RANK=0 WORLD_SIZE=1 {sys.executable} job.py")
    until((server.folder / "up").exists)
    processes = server.json(f"gpudoc/kernels/{kernel.id}/stacks", "POST")["processes"]
    (rank,) = (each for each in processes if each["name"] == "rank 0")
    assert rank["threads"][0]["frames"][0]["source"] == "time.sleep(600)"
    assert "the kernel of work.ipynb" in [each["name"] for each in processes]


def test_a_background_jobs_finding_shows_until_the_next_job(server, tmp_path):
    (server.folder / "late.py").write_text(f"{START_DRIVER}\n{TOO_LATE}")
    kernel, other = server.start_kernel(), server.start_kernel("other.ipynb")
    run = f"{sys.executable} -m gpudoc run"
    # The shell is gone before the job starts, so the kernel is not among its ancestors.
    kernel.run(f"import os; os.system('({run} -- {sys.executable} late.py; touch ended) &')")
    (finding,) = kernel.recorded("findings")
    assert (finding["code"], finding["fixable"]) == ("env-set-too-late", False)
    assert finding["job"].endswith("late.py")
    assert finding["title"] in kernel.get("/report")["html"]
    assert other.get()["recording"]["findings"] == []

    until((server.folder / "ended").exists)
    command = f"{run} --dir {tmp_path} -- sleep 600".split()
    kernel.run(f"import subprocess; job = subprocess.Popen({command})")
    until(lambda: kernel.get()["recording"]["findings"] == [])
    kernel.run("job.terminate()")


def test_a_journal_from_a_newer_gpudoc_is_named_as_the_problem(server):
    kernel = server.start_kernel(load=False)
    journal = server.folder / f"recordings/20300101T000000_host_1_0000_{kernel.id}.jsonl"
    journal.parent.mkdir(exist_ok=True)
    journal.write_text('{"gpudoc":"journal","format":99}\n')
    assert "upgrade jupyter-gpudoc" in until(lambda: kernel.get()["problem"])


def test_a_crash_names_its_line_until_the_user_restarts(server):
    kernel = server.start_kernel()
    death = death_by(kernel, "import ctypes\nctypes.string_at(0)")
    (finding,) = death["findings"]
    assert finding["code"] == "native-crash"
    assert (2, 2) in places(finding).values()
    assert death["reason"] == finding["title"]
    assert finding["title"] in kernel.get("/report")["html"]

    kernel.connect()
    assert kernel.get()["recording"] is None
    kernel.run("%load_ext gpudoc")
    until(lambda: kernel.get()["recording"])
    assert kernel.get()["death"] == death
    kernel.run(START_DRIVER)
    kernel.run(TOO_LATE)
    for text in kernel.get("/report").values():
        crash, later = text.split("Findings after the restart")
        assert finding["title"] in crash
        assert "was set too late" in later

    server.json(f"api/kernels/{kernel.id}/restart", "POST")
    until(lambda: kernel.get()["death"] is None)
    assert kernel.get()["recording"] is None


def test_an_earlier_finding_is_not_given_as_the_reason_of_a_death(server):
    kernel = server.start_kernel()
    kernel.run(START_DRIVER)
    kernel.run(TOO_LATE)
    death = death_by(kernel, "x = 1\nos._exit(3)")
    assert "CUDA_VISIBLE_DEVICES" not in death["reason"]
    assert (death["site"]["cell"], death["site"]["line"]) == (4, 2)
    (late,) = (finding for finding in death["findings"] if finding["code"] == "env-set-too-late")
    assert not late["fixable"]
    assert "%gpudoc fix" not in late["fix"]


@pytest.mark.parametrize(
    ("code", "reason"), [(KILL, "SIGKILL"), ("import os; os._exit(3)", "status 3")]
)
def test_a_death_is_told_where_gpudoc_was_not_loaded(server, code, reason):
    kernel = server.start_kernel(load=False)
    death = death_by(kernel, code)
    assert reason in death["reason"]
    assert not death["recorded"]
    assert all(reason in text for text in kernel.get("/report").values())


@pytest.mark.parametrize("last_cell", ["x = 1", "%unload_ext gpudoc"])
def test_the_kill_of_an_idle_kernel_is_a_fault(server, last_cell):
    kernel = server.start_kernel()
    kernel.run(last_cell)
    kill_kernel(server.process, kernel.id)
    death = until(lambda: kernel.get()["death"])
    assert death["reason"] == "The kernel was killed by SIGKILL"
    assert death["reason"] in kernel.get("/report")["html"]


def test_a_kernel_that_holds_the_gil_shows_its_line_and_restarts_with_no_death(server):
    kernel = server.start_kernel()
    kernel.run("import ctypes\ndef wait():\n    ctypes.PyDLL(None).sleep(600)")
    assert until(lambda: kernel.get()["recording"])["running"] is None
    kernel.client.execute("x = 1\nwait()")
    until(lambda: kernel.recorded("running")["site"]["source"] == "wait()")
    until(lambda: kernel.recorded("running")["seconds"] > 0.5)

    (process,) = server.json(f"gpudoc/kernels/{kernel.id}/stacks", "POST")["processes"]
    own = [frame for frame in process["threads"][0]["frames"] if frame["own"]]
    assert [(frame["cell"], frame["line"]) for frame in own] == [(2, 3), (3, 2)]
    assert "sleep(600)" in kernel.get("/report")["markdown"]

    server.json(f"api/kernels/{kernel.id}/restart", "POST")
    until(lambda: kernel.get()["recording"] is None)
    assert kernel.get()["death"] is None
