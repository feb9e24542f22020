"""NaNs in torch, in a real kernel. tests/gpu/test_nan.py runs the same on a GPU."""

import pytest

from tests.support import nan, nan_trainers
from tests.support.kernel import needs, place

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("numerics"),
    needs("torch", "transformers", "lightning"),
]


@pytest.fixture(scope="module")
def kernel(shared_kernel):
    shared_kernel.run(nan.SET_UP + nan_trainers.HUGGING_FACE + nan_trainers.LIGHTNING)
    return shared_kernel


@pytest.mark.parametrize("name", [*nan.FAULTS, *nan_trainers.TRAINERS])
def test_the_instrument_names_the_line_that_made_it_and_the_fix_works(kernel, name):
    finding = nan.check(kernel, (nan.FAULTS | nan_trainers.TRAINERS)[name])
    assert finding["confidence"] == "confirmed"


@pytest.mark.parametrize(
    "name",
    [
        "gradient of a root",
        "gradient of a root, taken in place on a view",
        "the branch that where drops",
        "a penalty on a weight that is used too",
    ],
)
def test_a_backward_pass_that_is_checked_by_operation_gets_the_same_finding(kernel, name):
    # A graph that is kept cannot be checked by node.
    kernel.run(nan.SET_UP.replace(").backward()", ").backward(retain_graph=True)"))
    try:
        nan.check(kernel, nan.FAULTS[name])
    finally:
        kernel.run(nan.SET_UP)


def test_a_plain_backward_pass_is_left_alone_and_checks_go_on_after_it_fails(kernel):
    cell = """
def fail(gradient):
    raise ValueError(torch._C._len_torch_dispatch_stack())
y = net()(batch()); y.register_hook(fail)
try:
    y.mean().backward()
except ValueError as error:
    print("modes:", error)
roots = batch().sqrt()
"""
    result, (finding,) = nan.run(kernel, nan.TRACE + cell.strip())
    assert "modes: 0" in result.stdout
    assert place(finding, "cause") == (result.count, 9)


def test_no_tensor_outlives_its_step(kernel):
    cell = """
import gc, weakref
gc.disable()
x = batch().requires_grad_(); seen = weakref.ref(x.untyped_storage())
net()(x).mean().backward(); del x
is_freed = seen() is None
gc.enable()
"""
    kernel.run(nan.TRACE + cell.strip())
    assert kernel.evaluate("is_freed") is True


@pytest.mark.parametrize("name", nan.HEALTHY)
def test_the_instrument_is_quiet_where_no_harm_is_done(kernel, name):
    result, found = nan.run(kernel, nan.TRACE + nan.HEALTHY[name].strip())
    assert (result.error, found) == (None, [])
    assert "no NaN or infinity did harm" in " ".join(result.shown.split())


def test_the_instrument_changes_no_number_and_ends_with_its_cell(kernel):
    cell = "m = net(); fit(m, lambda m, _: F.dropout(m(batch())).sum()); m[0].bias.tolist()"
    assert kernel.run(nan.TRACE + cell).value == kernel.run(cell).value
    assert kernel.evaluate("torch._C._len_torch_dispatch_stack()") == 0


def test_the_range_is_of_the_input_itself_and_not_of_what_it_was_made_from(kernel):
    cell = "torch.arange(-2.0, 6, device=device).relu().clone().reciprocal()"
    _, (finding,) = nan.run(kernel, nan.TRACE + cell)
    assert finding["evidence"] == ["Input 1: float32, from 0 to 5"]


def test_the_inputs_range_is_given_and_not_the_data(kernel):
    _, (finding,) = nan.run(
        kernel, f"{nan.TRACE}odd = torch.arange(-2.0, 6, device=device)\nroots = odd.sqrt()"
    )
    assert finding["evidence"] == ["Input 1 (`odd`): float32, from -2 to 5"]


@pytest.mark.parametrize("name", nan_trainers.UNASKED)
def test_a_loss_that_is_nan_gets_its_likely_cause_unasked(kernel, name):
    finding = nan.check(kernel, nan_trainers.UNASKED[name], prefix="")
    assert finding["confidence"] == "likely"


def test_a_loss_with_no_cause_in_sight_blames_no_line_and_offers_the_instrument(kernel):
    result, (finding,) = nan.run(kernel, nan_trainers.TRAINERS["lightning"].code.strip())
    assert place(finding, "cause") is None
    assert place(finding, "symptom") == (result.count, 13)
    assert "%%gpudoc trace --nan" in finding["fix"]


@pytest.mark.parametrize("name", nan_trainers.ORDINARY)
def test_a_nan_in_ordinary_data_is_no_fault(kernel, name):
    result, found = nan.run(kernel, nan_trainers.ORDINARY[name].strip())
    assert "nan" in result.stdout
    assert found == []


def test_what_an_earlier_attempt_left_is_not_this_cells_loss(kernel):
    kernel.run("loss = float('nan'); history = {'loss': [loss]}")
    cell = """
def again():
    loss = net()(batch()).mean(); loss.backward()
    history = [loss.item()]
again()
"""
    assert nan.run(kernel, cell.strip())[1] == []


UNINITIALISED = """
class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.empty(8, 4, device=device))
head = Head(); head.w.data.fill_(float("nan"))
"""


@pytest.mark.parametrize(
    ("made", "used", "line"),
    [
        ("shares = 1 / torch.arange(8.0, device=device)", "* shares", 1),
        (UNINITIALISED, "@ head.w", 4),
    ],
)
def test_what_was_made_before_the_instrument_went_on_gets_its_line(kernel, made, used, line):
    earlier = kernel.run(made.strip())
    cell = f"(batch().requires_grad_() {used}).sum().backward()"
    _, (finding,) = nan.run(kernel, nan.TRACE + cell)
    assert place(finding, "cause") == (earlier.count, line)
