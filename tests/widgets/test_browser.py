"""The dashboard in real JupyterLab, on the stand-in driver. The tests share one page."""

import json
import os
import re
import subprocess
import sys

import nbformat
import pytest

from tests.support.kernel import ROOT
from tests.support.lab import chromium, running_lab
from tests.support.memory import DOUBLES
from tests.support.ports import free_ports_config
from tests.support.sidebar import sidebar_installed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dashboard")]

MARKUP = "<img src=x onerror=window.hit=1>"
CELLS = [
    "%load_ext gpudoc",
    f"""import os, subprocess, sys, time, cupy
from standin_memory import GIB
code = "import standin_memory as m; m.take(m.GIB); print(); input()"
child = subprocess.Popen([sys.executable, "-uc", code], stdin=-1, stdout=-1,
                         env={{**os.environ, "JPY_SESSION_NAME": "{MARKUP}"}})
child.stdout.readline()
os.environ['NCCL_DEBUG'] = '{MARKUP}'; small = cupy.empty(1 << 20)
features = cupy.empty(3 * GIB)""",
    f"""os.environ['CUDA_VISIBLE_DEVICES'] = '1'
from jupyter_gpudoc.interfaces.notebook import session
from jupyter_gpudoc.journal.codec import decode
for line in open("{ROOT}/tests/data/bench/h200-idle.jsonl", "rb"):
    session.current.tracer.emit(decode(line))""",
    "%gpudoc",
    "if later := cupy.empty(2 * GIB):\n    while not os.path.exists('go'): time.sleep(0.05)",
    "def load():\n    return cupy.empty(40 * GIB)\nx = 1\nhuge = load()",
]
DASHBOARD, LONG_CELL, TOO_LARGE = 3, 4, 5
# What reaches out of its box or past the right edge, and which labels of a chart cover others.
FLAWS = """root => {
  const shown = selector => [...root.querySelectorAll(selector)].filter(e => e.checkVisibility());
  const box = each => each.getBoundingClientRect();
  const cut = shown('div:has(> table), .lm-TabBar-tabLabel, .gpudoc-finding')
    .filter(each => each.scrollWidth > each.clientWidth + 1);
  const out = shown('.lm-TabBar-tab, .gtitle, .legendtext')
    .filter(each => box(each).right > box(root).right);
  const labels = shown('.gpudoc-label, .xtick text, .legendtext');
  const covers = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const covered = labels.filter(a => labels.some(b => a !== b && covers(box(a), box(b))));
  return [...cut, ...out, ...covered].map(each => each.textContent);
}"""


@pytest.fixture(scope="module")
def env(standin):
    return {**standin, "PYTHONPATH": f"{ROOT}{os.pathsep}{DOUBLES}", "STANDIN_LINK": "nvlink"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def notebook(env, bundle, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with running_lab(folder, env=env | sidebar_installed(folder, bundle)) as lab:
        notebook = lab.open_notebook(browser, CELLS, size=(1400, 2400))
        notebook.run(0, 1, 2, DASHBOARD)
        yield notebook
        assert (notebook.page.evaluate("window.hit"), notebook.errors) == (None, [])


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=60_000)
    return sync_api.expect(locator)


def tab(notebook, name, *phrases):
    dashboard = notebook.page.locator(".gpudoc-dashboard")
    dashboard.get_by_role("tab", name=name).click()
    panel = dashboard.locator(".widget-tab-contents > :visible")
    for phrase in phrases:
        expect(panel).to_contain_text(phrase)
    return panel


def exported(browser, path, *options, env=None):
    """The page that nbconvert makes of a notebook, with no network."""
    command = [sys.executable, "-m", "nbconvert", "--to", "html", *options, path]
    config = {"JUPYTER_CONFIG_DIR": free_ports_config(path.parent / "config")}
    subprocess.run(command, env=os.environ | config | (env or {}), check=True, capture_output=True)
    page = browser.new_page(viewport={"width": 760, "height": 900}, offline=True)
    page.goto(path.with_suffix(".html").as_uri())
    return page


def test_every_tab_shows_its_data(notebook):
    findings = tab(notebook, "Findings", "CUDA_VISIBLE_DEVICES was set too late", MARKUP)
    assert "<code>" not in findings.inner_text()
    findings.get_by_role("button", name="Fix").click()
    expect(findings).to_contain_text("set-up cell")
    timeline = tab(notebook, "Timeline", "CUDA driver", "env-set-too-late")
    expect(timeline.locator(".gpudoc-lanes").get_by_title(MARKUP).first).to_be_visible()
    tab(notebook, "Devices", "● cuda:0", f"started from {MARKUP}", "Gen4 x16")
    tab(notebook, "NCCL", "NVLink", "/dev/shm")
    tab(notebook, "Benchmarks", "NVIDIA H200", "4,252 GB/s")
    memory = tab(notebook, "Memory", "CuPy in use 3.0 GiB", "features")
    expect(memory.locator(".legend")).to_contain_text("CuPy in use")


@pytest.mark.parametrize("width", [760, 1400])
def test_nothing_is_cut_off_or_covered(notebook, width):
    page = notebook.page
    page.set_viewport_size({"width": width, "height": 2400})
    for name in page.locator(".gpudoc-dashboard").get_by_role("tab").all_inner_texts():
        tab(notebook, name)
        dashboard = page.locator(".gpudoc-dashboard").element_handle()
        # A chart takes a moment to follow the window.
        page.wait_for_function(f"root => !({FLAWS})(root).length", arg=dashboard, timeout=60_000)
    blamed = notebook.output(2).locator("code", has_text="CUDA_VISIBLE_DEVICES").first
    assert blamed.evaluate("code => code.getClientRects().length") <= 2


def test_while_a_cell_runs_the_tabs_follow_it_and_the_buttons_say_why_they_wait(notebook):
    tab(notebook, "Findings")
    notebook.run(LONG_CELL, wait=False)
    expect(notebook.output(DASHBOARD)).to_contain_text("A cell is running")
    memory = tab(notebook, "Memory", "CuPy in use 5.0 GiB")
    measure = memory.get_by_role("button", name="Measure variables")
    expect(measure).to_be_disabled()
    (notebook.path.parent / "go").touch()
    measure.click()
    expect(memory.get_by_text("later", exact=True)).to_be_visible()
    expect(memory).to_contain_text("Measured at")
    expect(notebook.output(DASHBOARD)).not_to_contain_text("A cell is running")


def test_a_finding_after_a_reload_is_in_the_saved_copy_and_its_export(notebook, browser):
    notebook.save()
    notebook.reload()
    tab(notebook, "Devices", "● cuda:0")
    notebook.run(TOO_LARGE)
    expect(notebook.page.locator(".gpudoc-copy")).to_contain_text("out-of-memory")
    assert "out-of-memory" in json.dumps(notebook.save()["cells"][DASHBOARD]["outputs"])
    page = exported(browser, notebook.path)
    finding = page.locator(".gpudoc-copy .gpudoc-finding", has_text="out-of-memory")
    expect(finding).to_be_visible()
    finding.get_by_role("link", name=re.compile("line 2$")).first.click()
    expect(page.locator(":target")).to_contain_text("huge = load()")


def test_a_place_its_callers_and_its_library_frames_are_links_to_their_lines(notebook):
    notebook.run(TOO_LARGE)
    marked = notebook.page.locator(".jp-gpudoc-marked")
    for where in (notebook.output(TOO_LARGE), tab(notebook, "Findings")):
        finding = where.locator(".gpudoc-finding", has_text="out-of-memory")
        for line, source in ((2, "return cupy.empty(40 * GIB)"), (4, "huge = load()")):
            finding.get_by_role("link", name=re.compile(f"line {line}$")).first.click()
            expect(marked).to_have_text(source)
    finding.get_by_text("Library calls").click()
    finding.locator("details a").first.click()
    expect(marked).to_contain_text("raise")
    notebook.command("docmanager:open", path=notebook.path.name)


def test_after_a_restart_the_last_contents_take_the_widgets_place(notebook):
    output = notebook.output(DASHBOARD)
    last_contents = output.locator(".gpudoc-copy").get_by_text("4,252 GB/s")
    expect(last_contents).to_be_hidden()
    notebook.restart()
    expect(last_contents).to_be_visible()
    expect(output.locator(".gpudoc-dashboard")).to_be_hidden()
    notebook.save()
    notebook.reload()
    expect(output).to_contain_text("model not found")
    expect(output.get_by_text("model not found")).to_be_hidden()
    expect(last_contents).to_be_visible()


def test_close_ends_it_and_leaves_the_copy_folded(notebook):
    notebook.run(0, DASHBOARD)
    output = notebook.output(DASHBOARD)
    memory = tab(notebook, "Memory")
    memory.get_by_role("button", name="Measure variables").click()
    expect(memory).to_contain_text("nothing to measure")
    output.get_by_role("button", name="Close").click()
    expect(output.get_by_text("This dashboard is closed.")).to_be_visible()
    expect(output.get_by_text("Links between GPUs")).to_be_hidden()


def test_an_executed_export_has_its_charts_and_a_late_finding(env, browser, tmp_path):
    cells = [CELLS[0], "%gpudoc", "import cupy\na = cupy.empty(1 << 30)\nb = cupy.empty(1 << 30)"]
    cells += ["%gpudoc timeline", "%gpudoc memory", "cupy.empty(40 << 30)"]
    cells += ["%gpudoc report --html report.html"]
    path = tmp_path / "batch.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path
    )
    page = exported(browser, path, "--execute", "--allow-errors", env=env)
    expect(page.locator(".gpudoc-copy .gpudoc-finding")).to_contain_text("out-of-memory")
    expect(page.locator(".gpudoc-lanes:visible")).to_have_count(2)
    expect(page.get_by_role("img", name="Memory over time")).to_have_count(2)
    assert "[chart" not in page.inner_text("body")
    assert page.locator("body").evaluate(FLAWS) == []
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("body").evaluate(FLAWS) == []
    role = page.locator(".gpudoc-finding").get_by_text("symptom", exact=True).first
    assert role.bounding_box()["height"] < 30, "the word is broken across lines"
