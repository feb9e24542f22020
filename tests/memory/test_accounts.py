import json
import re
import subprocess
import sys

import pytest

from tests.support.kernel import ROOT, needs
from tests.support.memory import clear, fails
from tests.support.shortages import CASES, SET_UP, check

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("memory"), needs("torch")]


@pytest.mark.parametrize("name", CASES)
def test_a_shortage_gets_its_line_and_a_fix_that_works(kernel, name):
    check(kernel, CASES[name], "cpu")


@pytest.fixture
def failed(kernel):
    kernel.run(f"device = 'cpu'{SET_UP}net = narrow(10)\ndef fit(n): net(rows(n)).sum().backward()")
    yield fails(kernel, "fit(9000)")
    clear(kernel)


def test_a_cured_error_is_marked_as_over(kernel, failed):
    for cell in ("%gpudoc memory --release", "print('fit(1)'); rows(8)"):
        kernel.run(cell)
    assert kernel.faults() == [failed]
    result = kernel.run("fit(100)")
    assert kernel.faults() == []
    (note,) = kernel.report()["findings"]
    assert (note["severity"], note["title"]) == ("info", f"Over: {failed['title']}")
    assert note["fix"] == "Nothing more is needed."
    assert f"has since run well, in In[{result.count}]" in note["explanation"]
    assert note["title"] in result.updates[0]["text/plain"]


def test_no_function_of_a_library_is_named_as_a_holder(kernel, failed):
    assert "activations" in str(failed["evidence"])
    assert not re.search("call_impl|forward", str(failed["evidence"]) + failed["fix"])


def test_the_recording_alone_gives_the_finding_and_the_sum(kernel, failed):
    command = [sys.executable, "-m", "gpudoc", "report", "--json", kernel.state_folder]
    report = json.loads(subprocess.run(command, capture_output=True, cwd=ROOT).stdout)
    assert (report["findings"][0]["fix"], report["notes"]) == (failed["fix"], [])
    section = next(each for each in report["sections"] if each["name"] == "memory")
    (bar,) = section["blocks"][0]["blocks"]
    assert max(bar["segments"], key=lambda each: each["share"])["label"] == "activations"


def test_no_grad_is_not_offered_for_a_function_that_training_calls_too(kernel):
    kernel.run(f"device = 'cpu'{SET_UP}net = narrow(12)\ndef run(n):\n    return net(rows(n))")
    kernel.run("for _ in range(1):\n    run(8).sum().backward()")
    try:
        finding = fails(kernel, "net.eval()\nrun(6000)")
    finally:
        clear(kernel)
    assert "a backward pass that never comes" in finding["title"]
    assert not any("replacement" in each for each in finding["locations"])
