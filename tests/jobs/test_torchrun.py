"""Real torchrun, over gloo."""

import os
import signal

import pytest

from tests.support.jobs import codes, faults, rows, wait_until
from tests.support.ports import free_port

pytestmark = pytest.mark.slow

# Line 8 is the first of each test's own.
START = """\
import datetime, os, pathlib, time, torch, torch.distributed as dist
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=120))
rank, x = dist.get_rank(), torch.ones(4)
dist.barrier()
group = dist.new_group([0, 1], timeout=datetime.timedelta(seconds={timeout}))
dist.send(x, 1, group) if rank == 0 else dist.recv(x, 0, group)
dist.all_reduce(x, group=group)
"""


def script(*lines, timeout=100):
    return START.format(timeout=timeout) + "\n".join(lines)


def test_a_late_rank_is_named_while_the_other_waits_and_forgiven_when_it_comes(job):
    source = script(
        "pathlib.Path('ready').touch()",
        "while rank == 1 and not os.path.exists('go'): time.sleep(0.05)",
        "dist.all_reduce(x, group=group)",
        "dist.destroy_process_group()",
    )
    with job.started(job.torchrun(source)) as process:
        job.wait_for("ready")
        (finding,) = wait_until(lambda: faults(job.report(ask=True)))
        answer = job.report_json()
        (job.folder / "go").touch()
        assert "gpudoc" not in process.communicate(timeout=60)[1]
    assert (finding.code, finding.severity, finding.ranks) == (
        "collective-timeout",
        "warning",
        (1,),
    )
    assert (finding.site("cause").line, finding.site("symptom").line) == (9, 10)
    waiter, late = answer["processes"][:2]
    assert (waiter["collective"], waiter["waits_for"], waiter["line"]) == ("all_reduce #2", [1], 10)
    assert (late["rank"], late["line"], late["running"]) == (1, 9, True)
    assert (process.returncode, codes(job.report())) == (0, [])


def test_a_timeout_blames_the_late_rank_and_not_the_one_that_raised(job):
    source = script("if rank == 1: time.sleep(100)", "dist.all_reduce(x, group=group)", timeout=4)
    assert job.run(job.torchrun(source)).returncode == 1
    (finding,) = faults(job.report())
    assert finding.title == "Rank 0 gave up waiting for rank 1 in all_reduce #2"
    assert (finding.site("cause").line, finding.site("symptom").line) == (8, 9)


def test_a_rank_out_of_step(job):
    source = script(
        "if rank == 1: dist.broadcast(x, 0, group=group)",
        "dist.all_reduce(x, group=group)",
        timeout=4,
    )
    job.run(job.torchrun(source))
    (finding,) = faults(job.report())
    assert (finding.code, finding.confidence) == ("collective-mismatch", "confirmed")
    assert finding.title == "Rank 1 called broadcast where rank 0 called all_reduce"


def test_of_two_ranks_the_one_that_breaks_the_habit_is_blamed(job):
    source = script(
        "if rank == 0: dist.barrier(group=group)", "dist.all_reduce(x, group=group)", timeout=4
    )
    job.run(job.torchrun(source))
    (finding,) = faults(job.report())
    assert finding.title == "Rank 0 called barrier where rank 1 called all_reduce"
    assert (finding.ranks, finding.site("cause").line) == ((0,), 8)


def test_a_rank_with_fewer_batches(job):
    job.run(job.torchrun(script("for _ in range(3 - rank): dist.all_reduce(x, group=group)")))
    (finding,) = faults(job.report())
    assert finding.title == "Rank 1 finished without calling all_reduce #4"


def test_the_rank_that_failed_first_is_on_top_and_its_echoes_are_left_out(job):
    source = script(
        "if rank == 1: time.sleep(2); raise RuntimeError('CUDA error: invalid device ordinal')",
        "dist.all_reduce(x, group=group)",
    )
    job.run(job.torchrun(source))
    report = job.report()
    assert [(each.code, each.ranks) for each in faults(report)] == [("invalid-device", (1,))]
    assert next(iter(rows(report).values()))[:2] == ("rank 1", 1)


def test_forked_ranks_of_a_kernel(start_kernel):
    kernel = start_kernel(env={"GLOO_SOCKET_IFNAME": "lo"})
    kernel.run("""import time, torch, torch.distributed as dist
def train(rank, store):
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    dist.barrier()
    if rank == 1:
        time.sleep(2); {}["label"]
    dist.barrier()""")
    start = f"torch.multiprocessing.start_processes(train, ('file://{kernel.folder}/store',), 2, "
    cell = kernel.run(start + "start_method='fork')", may_fail=True)
    assert "Rank 1 failed, and left rank 0 waiting" in cell.shown
    (finding,) = kernel.faults()
    assert finding["locations"][0].items() >= {"cell": 2, "line": 6, "rank": 1}.items()


def test_two_nodes_share_a_folder_and_an_interrupt_is_no_fault(job):
    source = script(
        "pathlib.Path(f'ready{rank}').touch()",
        "while True: time.sleep(rank); dist.all_reduce(x, group=group)",
    )
    command = job.write(source)
    common = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    with (
        job.started(command, env={**common, "RANK": "0"}) as first,
        job.started(command, env={**common, "RANK": "1"}) as second,
    ):
        job.wait_for("ready0")
        job.wait_for("ready1")
        running = job.report(ask=True)
        for launcher in (first, second):
            os.killpg(launcher.pid, signal.SIGINT)
        for launcher in (first, second):
            assert "gpudoc found" not in launcher.communicate(timeout=60)[1]
    assert (codes(running), running.notes) == ([], [])
    assert [rows(running)[f"rank {rank}"].site.line for rank in (0, 1)] == [9, 9]
    assert codes(job.report()) == []
