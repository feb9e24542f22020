"""Each healthy notebook stays quiet under every instrument, and computes what it does bare."""

import pytest

from tests.support.ports import free_port
from tests.support.work import work

pytestmark = pytest.mark.gpu

# The first line of each cell, and the flag of `gpudoc run`.
INSTRUMENTS = {
    "none": ("", ""),
    "nan": ("%%gpudoc trace --nan\n", "--nan"),
    "watch": ("%gpudoc watch\n", "--watch"),
    "profile": ("%%gpudoc profile\n", "--profile"),
}
SEED = "import torch; torch.manual_seed(0)"
WEIGHTS = "sum(each.double().abs().sum().item() for each in {}.parameters())"
# What each notebook has computed, and the cells that are meant to fail.
NOTEBOOKS = {
    "healthy-amp-and-graph": (f"[{WEIGHTS.format('model')}, y.sum().item()]", []),
    "healthy-lightning": (WEIGHTS.format("trainer.model"), []),
    "healthy-lora": (WEIGHTS.format("model"), []),
    "healthy-three-frameworks": ("float(jnp.from_dlpack(t).sum())", [2]),
    "healthy-batch-finder": (WEIGHTS.format("model"), []),
}


def play(kernel, name, first_line):
    computed, meant_to_fail = NOTEBOOKS[name]
    kernel.run(SEED)
    for number, cell in enumerate(work(name).cells):
        result = kernel.run(cell if cell[0] == "%" else first_line + cell, may_fail=True)
        assert (result.status == "error") == (number in meant_to_fail), result.error
    return kernel.evaluate(computed)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook(start_kernel, name):
    kernel = start_kernel()
    if name == "healthy-batch-finder":
        # The search then fails as it does on a full card, and leaves room for other tests.
        kernel.run("import torch; torch.cuda.set_per_process_memory_fraction(0.08)")
    numbers = {}
    for instrument, (first_line, _) in INSTRUMENTS.items():
        numbers[instrument] = play(kernel, name, first_line)
        assert (instrument, kernel.faults(), kernel.report()["notes"]) == (instrument, [], [])
    assert numbers == dict.fromkeys(INSTRUMENTS, numbers["none"])


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_two_ranks(start_kernel, instrument):
    kernel, (_, flag) = start_kernel(), INSTRUMENTS[instrument]
    notebook = (
        work("healthy-ddp")
        .edited("29663", str(free_port()))
        .edited("gpudoc run", f"gpudoc run {flag}")
    )
    notebook = notebook.edited("dist.barrier()", "dist.barrier(); print('trained', rank)")
    result = notebook.play(kernel)[3]
    assert (result.status, result.stdout.count("trained")) == ("ok", 2)
    assert not {"✖", "⚠"} & set(result.shown + result.stderr)
    assert kernel.faults() == []
