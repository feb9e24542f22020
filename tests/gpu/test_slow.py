"""Loops that leave a real GPU idle get their line and their fix, and healthy ones stay quiet."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

import pytest

from jupyter_gpudoc.journal.reader import read_opening
from jupyter_gpudoc.model.idling import IDLE_BELOW
from tests.support.jobs import Job, faults
from tests.support.kernel import Kernel, place
from tests.support.ports import free_port
from tests.support.slow_loops import NOTEBOOKS, QUIET, RANKS, SLOW, START, two_ranks
from tests.support.work import work

pytestmark = pytest.mark.gpu

PROFILE = "%%gpudoc profile"
# With this folder set, each case keeps its journal there as it ends, to renew tests/data/idling.
KEEP_IN = os.environ.get("GPUDOC_TEST_RECORDINGS")
# In seconds. A run is judged after 20, and its memory is read less often after 30.
LONG = 60


def keep(journal, name, shown, cells=1):
    """The process, its contexts, and the samples of its last cells."""
    if not KEEP_IN:
        return
    header, *events = journal.read_text().splitlines(keepends=True)
    kinds = [json.loads(each)["kind"] for each in events]
    ends = [0, *(at for at, kind in enumerate(kinds) if kind == "cell-end")]
    kept = [
        events[at]
        for at, kind in enumerate(kinds)
        if kind in ("process", "context", "collectives-timed")
        or (kind == "time-spent" and at > ends[-1 - cells])
    ]
    Path(KEEP_IN, f"{name}.jsonl").write_text("".join([header, *kept]))
    Path(KEEP_IN, f"{name}.txt").write_text(shown)


def journal_of(kernel):
    return min(kernel.state_folder.glob("*.jsonl"))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("slow"))
    kernel.run("%load_ext gpudoc")
    kernel.run(START)
    yield kernel
    assert kernel.report()["notes"] == []
    kernel.close()


def in_groups(names):
    """Three kernels share the loops, and each imports only what its own loops need."""

    def group(name):
        setup = (NOTEBOOKS | SLOW | QUIET)[name].setup
        kind = "compilers" if re.search("jax|compile", setup) else "plain"
        return pytest.mark.xdist_group("slow-loaders" if "Dataset" in setup else f"slow-{kind}")

    return [pytest.param(name, marks=group(name)) for name in names]


def profile(kernel, name, loop, seconds):
    """What the loop showed, and the findings that blame its marked line."""
    result, blamed = loop.play(kernel, seconds, PROFILE)
    keep(journal_of(kernel), name, result.shown)
    print(result.shown)
    return result.shown, [each for each in kernel.faults() if place(each, "cause") == blamed]


@pytest.mark.parametrize("name", in_groups([*NOTEBOOKS, *SLOW]))
def test_a_slow_loop_gets_its_line_and_the_fix_ends_the_finding(kernel, name):
    loop = (NOTEBOOKS | SLOW)[name]
    shown, found = profile(kernel, name, loop, loop.seconds)
    if any(int(use) >= IDLE_BELOW for use in re.findall(r"busy (?:for )?(\d+)%", shown)):
        # The other tests share the card, so a short profile's figure may be far too high.
        _, found = profile(kernel, name, loop, 4 * loop.seconds)
    assert [(each["code"], loop.says in each["fix"]) for each in found] == [(loop.code, True)]
    shown, still = profile(kernel, f"{name}.fixed", loop.fixed(), 1.5)
    assert still == []
    # Even 16 workers that sleep are slower than these tiny models. The sleep is then blamed.
    assert "⚠" not in shown or loop.code == "input-bound"


@pytest.mark.parametrize("name", in_groups(QUIET))
def test_a_near_miss_stays_quiet(kernel, name):
    shown, _ = profile(kernel, name, QUIET[name], 1.5)
    assert "Where the time went" in shown
    assert "⚠" not in shown


_FOR_LONG = f"import time; end = time.time() + {LONG}\nwhile time.time() < end"
_STOP = f"""import time, transformers
class Stop(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **rest):
        self.end = getattr(self, "end", time.time() + {LONG})
        control.should_training_stop = time.time() > self.end
"""
_TOGETHER = f"""import time; end = time.time() + {LONG}
def epochs():
    going = torch.ones(1).cuda()
    while going.item():
        yield from batches
        dist.broadcast(going.fill_(time.time() < end), 0)
for x in epochs():"""
# The edits that make each notebook run for long.
LONGER = {
    "slow-loader": [("return 2048", f"return {250 * LONG}")],
    "slow-item": [("< 7", f"< {LONG}")],
    "slow-jax-recompiles": [("< 8", f"< {LONG}")],
    "slow-torch-recompiles": [],
    "healthy-amp-and-graph": [("for _ in range(20)", _FOR_LONG)],
    "healthy-lightning": [("max_epochs=2", f"max_epochs=-1, max_time=dict(seconds={LONG})")],
    "healthy-lora": [
        ("args = Tr", _STOP + "args = Tr"),
        ("max_steps=10", "max_steps=10**6"),
        ("2000)).train()", "2000), callbacks=[Stop()]).train()"),
    ],
    "healthy-three-frameworks": [
        ("print(jnp", _FOR_LONG + ": sums = (jnp"),
        ("t @ torch.randn(3, 3", "t @ torch.randn(64, 3"),
    ],
    "healthy-batch-finder": [
        ("model = nn", "torch.cuda.set_per_process_memory_fraction(0.02); model = nn"),
        ("\nfit()", f"\n{_FOR_LONG}: fit()"),
    ],
    "healthy-ddp": [
        ("for x in batches:", _TOGETHER),
        ("timeout 45", f"timeout {LONG + 60}"),
        ("29663", str(free_port())),
    ],
}
SIDE_BY_SIDE = {
    "slow": list(NOTEBOOKS),
    "trainers": ["healthy-lightning", "healthy-lora"],
    "plain": [
        "healthy-amp-and-graph",
        "healthy-three-frameworks",
        "healthy-batch-finder",
        "healthy-ddp",
    ],
}


@pytest.mark.parametrize("kind", SIDE_BY_SIDE)
@pytest.mark.long
def test_notebooks_that_run_for_long_are_judged_unasked(start_kernel, kind):
    def outcome(name):
        notebook = reduce(lambda each, edit: each.edited(*edit), LONGER[name], work(name))
        kernel = start_kernel()
        results = notebook.play(kernel, until=4).values()
        shown = "\n".join(result.shown for result in results)
        keep(journal_of(kernel), f"{name}.unasked", shown, cells=len(results))
        print(name, shown, sep="\n")
        errors = [result.error for result in results if result.error]
        errors += filter(None, [kernel.evaluate("globals().get('_exit_code')")])
        found = [(each["code"], notebook.is_blamed_by(each)) for each in kernel.faults()]
        return name, found, shown.count("⚠"), errors + kernel.report()["notes"]

    names = SIDE_BY_SIDE[kind]
    with ThreadPoolExecutor(len(names)) as pool:
        outcomes = list(pool.map(outcome, names))
    assert outcomes == [
        (name, [(NOTEBOOKS[name].code, True)], 1, []) if kind == "slow" else (name, [], 0, [])
        for name in names
    ]


@pytest.mark.parametrize("name", RANKS)
@pytest.mark.long
def test_a_slow_rank_among_two(tmp_path, name):
    job, (slow, steps, flags, found) = Job(tmp_path), RANKS[name]
    done = job.run(job.torchrun(two_ranks(slow, steps)), flags=flags)
    print(done.stderr)
    for journal in job.recordings.glob("*/*.jsonl"):
        if (rank := read_opening(journal).process.rank) is not None:
            keep(journal, f"{name}.{rank}", done.stderr, cells=0)
    assert done.returncode == 0
    assert [(e.code, e.ranks, e.site("cause").line) for e in faults(job.report())] == found


@pytest.mark.alone
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("one-wait", "GPU-bound"),
        ("tiny-kernels", "many tiny kernels"),
        ("logged-loss", "many tiny kernels"),
        ("truth-test", "sync-bound · confirmed"),
        ("function", "input-bound · confirmed"),
    ],
)
def test_the_verdicts_with_the_card_alone(kernel, name, verdict):
    assert verdict in profile(kernel, f"{name}.alone", (QUIET | SLOW)[name], 2)[0]
