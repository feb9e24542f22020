import pytest

from tests.support.checks import summary
from tests.support.kernel import needs
from tests.support.ports import free_port
from tests.support.scenarios import DOUBLES, FORK, NO_GPU, ONE_GPU
from tests.support.work import work

CONTEXT = "import multiprocessing\nfork = multiprocessing.get_context('fork')"
PROCESS = "worker = fork.Process(target=work)\nworker.start()\nworker.join()"


def define(kernel, body):
    kernel.run(f"{CONTEXT}\ndef work(*args):\n    {body}")


@pytest.mark.parametrize(
    ("body", "launch", "line"),
    [
        pytest.param("gpulib.use()", PROCESS, 2, id="process"),
        pytest.param("gpulib.use()", "with fork.Pool(2) as p:\n    p.map(work, [1])", 1, id="pool"),
        pytest.param(ONE_GPU, PROCESS, 2, id="chooses-its-gpu"),
    ],
)
def test_a_worker_that_uses_cuda(initialised, body, launch, line):
    define(initialised, body)
    result = initialised.run(launch, may_fail=True)
    (finding,) = initialised.faults()
    assert summary([finding]) == [(FORK, (3, 1), (5, line))]
    assert (finding["severity"], finding["confidence"]) == ("error", "confirmed")
    assert result.shown.count("A worker was forked") == 1


def test_a_worker_that_is_plainly_about_to(start_on_standin):
    kernel = start_on_standin(path=[DOUBLES / "rapids"])
    kernel.run("import time, cupy, gpulib\ngpulib.count()")
    define(kernel, "time.sleep(60)\n    cupy.ones(3)")
    kernel.run("worker = fork.Process(target=work)\nworker.start()\nworker.kill()")
    (finding,) = kernel.faults()
    assert (finding["code"], finding["confidence"]) == (FORK, "likely")
    assert "about to call cupy.ones" in finding["explanation"]


@pytest.mark.parametrize(
    "body", ["sum(range(9))", "1 / 0", NO_GPU, "if args:\n        cupy.ones(3)"]
)
def test_a_worker_that_stays_on_the_cpu(start_on_standin, body):
    kernel = start_on_standin(path=[DOUBLES / "rapids"])
    kernel.run("import os, cupy, gpulib\ngpulib.use()")
    define(kernel, body)
    kernel.run(PROCESS)
    assert kernel.report()["findings"] == []


def test_a_worker_forked_before_cuda_may_use_it(kernel):
    define(kernel, "gpulib.use()")
    kernel.run(f"{PROCESS}\ngpulib.use()")
    assert kernel.evaluate("worker.exitcode") == 0
    assert kernel.report()["findings"] == []


def test_a_shell_command_is_no_fault_and_leaves_no_journal(initialised):
    assert "hello" in initialised.run("!echo hello").stdout
    assert initialised.report()["findings"] == []
    assert len(list(initialised.state_folder.glob("*.jsonl"))) == 1


@pytest.mark.slow
@needs("torch")
def test_an_ordinary_data_loader_is_no_fault(initialised):
    result = initialised.run(
        "import torch\nsum(int(x) for x in torch.utils.data.DataLoader(range(5), num_workers=2))"
    )
    assert result.value == "10"
    assert initialised.report()["findings"] == []
    assert len(list(initialised.state_folder.glob("*.jsonl"))) == 1


@pytest.mark.slow
@needs("torch")
def test_a_dataset_that_uses_cuda_is_blamed_and_not_the_line_that_started_it(initialised):
    source = """\
import torch
class Data(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, i):
        return gpulib.use()
list(torch.utils.data.DataLoader(Data(), num_workers=1))"""
    result = initialised.run(source, may_fail=True)
    (finding,) = initialised.faults()
    assert summary([finding]) == [(FORK, (result.count, 5), (result.count, 6))]
    assert "Keep `__getitem__` on the CPU" in finding["fix"]
    assert "spawn" not in finding["fix"]


@pytest.mark.slow
@needs("torch", "accelerate")
def test_a_failed_notebook_launcher_is_shown_once(start_on_standin):
    notebook = work("fork-notebook-launcher").edited("29655", str(free_port()))
    for use in ("print(torch.cuda.get_device_name(0))", "model = nn.Linear(8, 8).cuda()"):
        notebook = notebook.edited(use, "import gpulib; gpulib.use()")
    kernel = start_on_standin()
    results = list(notebook.play(kernel).values())
    later = ("1 / 0", "import os; os.system('true')", "import os\nos.fork() or os._exit(0)", "1")
    results += [kernel.run(cell, may_fail=True) for cell in later]
    assert [each.shown.count("✖") for each in results] == [0, 0, 1, 0, 0, 0, 0, 0]
    (finding,) = kernel.faults()
    assert notebook.is_blamed_by(finding)
    assert "move it into `train`" in finding["fix"]
