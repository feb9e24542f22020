"""Real faults, with `watch` and without. Kernels start side by side, and fail one at a time."""

import fcntl
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.kernel import ROOT, needs, place
from tests.support.ports import free_port
from tests.support.work import parse_work, work

pytestmark = pytest.mark.gpu

LOCK = Path("/tmp/dead-context")
FAULT_SECONDS = 60
# What the finding must say with `watch`.
SAYS = {
    "assert-label": ("Label 10 is out of range for 10 classes", "`labels - 1`"),
    "assert-pad-token": (
        "Index 5000 is out of range for `model.transformer.wte`, which has 5000 rows",
        "`model.resize_token_embeddings(5001)`",
    ),
    "assert-position": ("Index 199", "`model.pos`, which has 128 rows", "Cut inputs to 128"),
    "illegal-cupy": ("`scatter`", '`idx.astype("int64")`', "18th call"),
    "illegal-numba": ("`count`", "Map the values of `ids` to rows of `table`", "20th call"),
    "illegal-triton": ("`scale_rows`", "`x.stride(0)`", "51st call"),
    "backward-custom-function": ("`spread`", "`mask=`"),
    "backward-stale-indices": ("backward pass", "4th call"),
    "bce": ("outside 0 to 1", "`BCEWithLogitsLoss`"),
    # One call compiles it, and the loop's seventh starts at 300.
    "compiled": ("size 300", "Keep `ids` below 300", "8th call"),
    "gather-ignored": ("Index -100", "`.clamp(min=0)`"),
    "graph-replay": ("CUDA graph", "11th call"),
    "jax-pallas": ("`pick_kernel`", "3rd call"),
    "second-stream": ("Index 500 is out of range for a dimension of size 500", "6th call"),
    "segmentation-void": ("Label 255", "`ignore_index=255`"),
    "thread-scatter": ("Index -1", "size 7"),
    "hf-generate-too-long": ("Index 48", "`lm.transformer.wpe`", "48 tokens"),
    "hf-num-labels": ("Label 2 is out of range for 2 classes", "`num_labels="),
    "tables-by-feature": ("Index 413", "movie", "300 rows"),
    "two-tables-one-line": ("Index 66", "`gpt.wte`, which has 65 rows"),
    "graph-edges": ("Index 34", "size 34"),
    "anchors-assigned": ("Index 13", "size 13", "2nd call"),
    "sparse-product": ("2nd call",),
    "cupy-module-on-a-stream": ("`pick`", "3rd call"),
    "triton-tuned": ("`rows_of`", "`ids_ptr`", "3rd call"),
    "numba-two-kernels": ("`shade`", "Return early"),
    "compiled-training": ("12",),
    "triton-overflow": ("2**31", "`tl.program_id(0).to(tl.int64)`"),
    "nvcc-library": ("`stretch`", "3rd call"),
}
NEEDS = {
    "assert-label": "lightning",
    "assert-pad-token": "transformers",
    "illegal-cupy": "cupy",
    "illegal-numba": "numba",
    "jax-pallas": "jax",
    "hf-generate-too-long": "transformers",
    "hf-num-labels": "transformers",
    "tables-by-feature": "pandas",
    "cupy-module-on-a-stream": "cupy",
    "numba-two-kernels": "numba",
}
# The cell that launches the kernel which fails, where that is not the last.
FAILS_IN = {"assert-pad-token": 4, "illegal-numba": 3}
# These turn `watch` on once CUDA has started.
LATE = ("hf-num-labels", "triton-overflow", "numba-two-kernels", "graph-edges", "tables-by-feature")
UNWATCHED = [name for name in SAYS if name.startswith(("assert-", "illegal-"))]


def cases(names):
    return [pytest.param(name, marks=needs(NEEDS.get(name, "torch"))) for name in names]


@contextmanager
def one_at_a_time():
    with LOCK.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def play(kernel, name, before_the_fault=""):
    own = ROOT / "tests/data/faults" / f"{name}.py"
    notebook = parse_work(own.read_text()) if own.exists() else work(name)
    sound = FAILS_IN[name] - 2 if name in FAILS_IN else -1
    for cell in notebook.cells[:sound]:
        kernel.run(cell)
    kernel.run(before_the_fault, history=False)
    with one_at_a_time():
        for cell in notebook.cells[sound:]:
            kernel.run(cell, may_fail=True, timeout=FAULT_SECONDS)
    print(kernel.run("%gpudoc report").shown)
    (finding,) = kernel.faults()
    assert not [note for note in kernel.report()["notes"] if re.search("a fault|failed", note)]
    return notebook, finding


@pytest.mark.parametrize("name", cases(SAYS))
def test_with_watch(start_kernel, name):
    kernel = start_kernel()
    if name == "nvcc-library" and not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    if name not in LATE:
        kernel.run("%gpudoc watch", history=False)
    notebook, finding = play(kernel, name, "%gpudoc watch")
    said = " ".join([finding["title"], finding["explanation"], finding["fix"]])
    said += " ".join(each["did"] for each in finding["locations"])
    assert notebook.is_blamed_by(finding)
    assert finding["confidence"] == "confirmed"
    assert [words for words in SAYS[name] if words not in said] == []


@pytest.mark.parametrize("name", cases(UNWATCHED))
def test_without_watch(start_kernel, name):
    notebook, finding = play(start_kernel(), name)
    assert notebook.is_blamed_by(finding)
    assert SAYS[name][1] in finding["title"] + finding["fix"]


def test_sampling_from_nan_is_one_finding_at_its_line(start_kernel):
    kernel = start_kernel()
    kernel.run("%gpudoc watch", history=False)
    _, finding = play(kernel, "sampling-nan")
    assert (finding["code"], place(finding, "symptom")) == ("non-finite", (2, 4))


@needs("cupy")
def test_the_kernel_after_a_dead_context_is_watched(start_kernel):
    kernel = start_kernel()
    assert play(kernel, "illegal-cupy")[1]["confidence"] == "likely"
    kernel.restart()
    assert "`watch` is on" in kernel.run("%load_ext gpudoc").shown
    notebook, finding = play(kernel, "illegal-cupy")
    assert (notebook.is_blamed_by(finding), finding["confidence"]) == (True, "confirmed")


RANKS = """import datetime, os, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"h{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=90))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Embedding(100, 8).cuda())
for step in range(10):
    if step == 3 and rank == 1:
        import fcntl; fcntl.flock(lock := open(os.environ["LOCK"], "a"), fcntl.LOCK_EX)
    rows = model(torch.full((4,), 95 + step * rank, device="cuda"))
    rows.sum().backward()
torch.cuda.synchronize()
"""


def test_one_rank_of_two(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCK", str(LOCK))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    (tmp_path / "train.py").write_text(RANKS)
    gpudoc = [sys.executable, "-m", "gpudoc"]
    ranks = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    ranks += ["--master-addr", "127.0.0.1", "--master-port", str(free_port()), "train.py"]
    job = [*gpudoc, "run", "--watch", "--dir", "job", "--", *ranks]
    print(
        subprocess.run(job, cwd=tmp_path, timeout=120, capture_output=True, text=True).stderr[
            -2000:
        ]
    )
    report = subprocess.run([*gpudoc, "report", "job", "--json"], cwd=tmp_path, capture_output=True)
    (finding,) = json.loads(report.stdout)["findings"]
    cause = finding["locations"][0]
    assert (finding["ranks"], cause["role"], cause["line"]) == ([1], "cause", 9)
    assert finding["title"].startswith("Index 100 is out of range")


WORK = """
import torch, torch.nn.functional as F
torch.manual_seed(0)
x = torch.randn(50, 6, device="cuda", requires_grad=True)
i = torch.tensor([[1, 2], [5, 0]], device="cuda")
def parts(x, i):
    taken = x[i.t()].sum() + x[-i].sum() + x[x > 0].sum() + x.gather(1, i[:, :1].expand(2, 4)).sum()
    loss = taken + F.embedding(i.int(), x).sum() + F.cross_entropy(x[:2], i[0] * -102 + 104)
    loss.backward()
    return loss
[torch.compile(parts, backend="aot_eager")(x, i).item(), parts(x, i).item(), x.grad.sum().item()]
"""


def test_it_changes_no_result_and_gives_way_to_the_profiler(start_kernel):
    kernel = start_kernel()
    expected = kernel.run(WORK).value
    kernel.run("%gpudoc watch")
    result = kernel.run(WORK)
    assert (result.value, result.stderr, kernel.faults()) == (expected, "", [])
    profiled = kernel.run("with torch.profiler.profile() as profile:\n    x.sum().item()")
    assert "turned `watch` off" in profiled.shown
    assert kernel.evaluate("any('reduce_kernel' in each.name for each in profile.events())")
    assert "a profiler has used" in kernel.run("%gpudoc watch", may_fail=True).stderr
