"""Real NCCL ranks under `gpudoc run`, on one card."""

import pytest

from tests.support.jobs import Job, codes, faults, rows, wait_until
from tests.support.ports import free_port

pytestmark = pytest.mark.gpu

LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def test_a_late_rank_is_reported_while_the_other_waits(tmp_path):
    job = Job(tmp_path)
    command = job.torchrun("""
        import datetime, os, pathlib, time
        os.environ["NCCL_HOSTID"] = "host" + os.environ["RANK"]
        import torch, torch.distributed as dist
        dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=90))
        x = torch.ones(8, device="cuda")
        dist.all_reduce(x)
        torch.cuda.synchronize()
        pathlib.Path("connected").touch()
        while dist.get_rank() == 1 and not os.path.exists("go"): time.sleep(0.1)
        dist.all_reduce(x)
        print(x[0].item())
        dist.destroy_process_group()
    """)
    ras = {"NCCL_RAS_ADDR": f"127.0.0.1:{free_port()}"}
    with job.started(command, env={**LOOPBACK, **ras}) as process:
        job.wait_for("connected")
        (finding,) = wait_until(lambda: faults(job.report(ask=True)), 25)
        waiting = rows(job.report())
        (tmp_path / "go").touch()
        output, errors = process.communicate(timeout=30)
    print(finding, *(row[:8] for row in waiting.values()), output, errors, sep="\n")
    assert (finding.code, finding.ranks) == ("collective-timeout", (1,))
    assert (finding.site("cause").line, finding.site("symptom").line) == (9, 11)
    assert waiting["rank 0"].status == "waits for rank 1 in all_reduce #2"
    assert any("NCCL RAS" in line and "MISMATCH" in line for line in finding.evidence)
    assert process.returncode == 0
    assert output.count("4.0") == 2
    assert codes(job.report()) == []


def test_two_ranks_on_one_gpu(tmp_path):
    job = Job(tmp_path)
    command = job.torchrun("""
        import datetime, torch, torch.distributed as dist
        dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=30))
        x = torch.ones(8, device="cuda")
        dist.all_reduce(x)
    """)
    done = job.run(command, env={**LOOPBACK, "NCCL_RAS_ENABLE": "0"})
    print(done.stderr[-3000:])
    (finding,) = faults(job.report())
    assert (finding.code, finding.confidence) == ("nccl-duplicate-gpu", "confirmed")
    assert (finding.ranks, finding.site("cause").line) == ((0, 1), 3)


def test_an_abort_keeps_the_last_reading_of_gpu_memory(tmp_path):
    job = Job(tmp_path)
    command = job.write("""
        import os, time, cupy
        held = cupy.zeros(1 << 30, dtype="uint8")
        time.sleep(2.5)
        os.abort()
    """)
    print(job.run(command).stderr)
    report = job.report()
    (finding,) = faults(report)
    assert (finding.code, finding.site("symptom").line) == ("native-crash", 4)
    assert any("GPU 0" in line for line in finding.evidence)
    steps = [step for step in report.to_dict()["timeline"] if step["kind"] == "context"]
    assert [step.get("line") for step in steps] == [2]
