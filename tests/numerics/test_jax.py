"""JAX in a real kernel: its own check for NaN, and training without its GPU plug-in."""

import pytest

from tests.support import nan, nan_frameworks, unused
from tests.support.kernel import needs

pytestmark = [pytest.mark.slow, needs("jax")]

PRINTS = """
def step(w):
    return jax.value_and_grad(lambda each: jnp.log(each).sum())(w)
value, slope = step(x)
print(1, value)
"""
OTHER_WORK = """
import jax.numpy as jnp, numpy as np
from jupyter_gpudoc.interfaces.notebook.session import current
from jupyter_gpudoc.model.events.pace import TimeSpent
tables = {"w": jnp.ones((512, 512))}
def fit(data):
    while not any(each.share("other") > 0.6 for each in current.tracer.state.all(TimeSpent)):
        np.linalg.svd(data)
fit(np.asarray(tables["w"]))
"""
TRAINS = """
import jax, jax.numpy as jnp, gpudoc
weights = {"w": jnp.ones((512, 512))}
@jax.jit
def step(weights):
    return jax.grad(lambda each: (each["w"] @ each["w"]).mean())(weights)
while not gpudoc.report().findings:
    for _ in range(100):
        step(weights)["w"].block_until_ready()
"""
# Made-up samples, in which torch counts no allocation and the driver gives this process `own`.
SAMPLED = """
from jupyter_gpudoc.model.events.unused import RanOnCpu
def sampled(own):
    long_run(current.tracer.statement, "forward", gpu=GpuUse(0, own=own, card=90), allocations=0)
"""


def test_each_case_gets_its_line_and_the_check_ends_with_its_cell(start_kernel):
    kernel = start_kernel(env={"JAX_PLATFORMS": "cpu"})
    nan_frameworks.check_jax(kernel)
    result, (finding,) = nan.run(kernel, PRINTS.strip())
    assert (result.error, finding["title"]) == (None, "The training loss is NaN")


def test_without_its_gpu_plug_in_it_is_told_so_while_it_trains(start_kernel, standin):
    kernel = start_kernel(env=standin)
    assert kernel.run(OTHER_WORK).shown == ""
    assert "`weights` trains on the CPU" in kernel.run(TRAINS).shown
    (finding,) = kernel.faults()
    assert 'pip install "jax[cuda12]' in finding["fix"]
    kernel.run(unused.LONG_RUN + SAMPLED)
    for own, is_found in (90, False), (0, True):
        result = kernel.run(f"for _ in [step(weights)]: sampled({own})")
        found_in = kernel.evaluate("current.tracer.state.latest(RanOnCpu).site.cell")
        assert (found_in == result.count) == is_found
