"""The panel in JupyterLab, under a base URL and on the stand-in driver."""

import os
import re

import pytest
from playwright.sync_api import expect

from jupyter_gpudoc.model.site import Site
from tests.support import sections
from tests.support.kernel import ROOT
from tests.support.lab import chromium, running_lab
from tests.support.memory import DOUBLES
from tests.support.server import BASE_URL, START_DRIVER, TOO_LATE, add_kernelspec, allocation
from tests.support.sidebar import LOAD, Sidebar, sidebar_installed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sidebar")]

LATE_TITLE = "CUDA_VISIBLE_DEVICES was set too late"
SET_LATE = TOO_LATE.splitlines()[1]
MARKUP = "<img src=x onerror=window.hit=1><b>bold</b>"


def wait_for(file):
    return f"import os, time\nwhile not os.path.exists({file!r}): time.sleep(0.05)"


@pytest.fixture(scope="module")
def shared_sidebar(tmp_path_factory, bundle, standin):
    folder = tmp_path_factory.mktemp("lab")
    plug_in = sections.install(folder, "SECTION", "BROKEN")
    path = os.pathsep.join(map(str, [ROOT, DOUBLES, plug_in]))
    env = {**standin, **sidebar_installed(folder, bundle), "PYTHONPATH": path, "STANDIN_BUSY": "37"}
    with running_lab(folder, base_url=BASE_URL, env=env) as lab, chromium() as browser:
        lab.configure("jupyter-gpudoc:plugin", refreshSeconds=0.5, stuckSeconds=1)
        hidden = "import sys; sys.modules['gpudoc'] = sys.modules['jupyter_gpudoc'] = None"
        renamed = "import socket; socket.gethostname = lambda: 'node7'"
        unseen = "import os; os.environ['GPUDOC_DIR'] = '/dev/null/nowhere'"
        for name, line in {"bare": hidden, "remote": renamed, "unseen": unseen}.items():
            (folder / name).mkdir()
            (folder / name / "sitecustomize.py").write_text(line)
            add_kernelspec(folder / "shared", name, env={"PYTHONPATH": str(folder / name)})
        yield Sidebar(lab, browser)
        assert "jupyter_gpudoc/interfaces/server/" not in lab.log


@pytest.fixture
def sidebar(shared_sidebar):
    shared_sidebar.clear()
    shared_sidebar.show()
    yield shared_sidebar
    assert not [error for error in shared_sidebar.notebook.errors if "gpudoc" in error]


def test_a_finding_appears_as_text_and_its_links_go_to_the_lines(sidebar):
    filler = ["\n".join(f"# {line}" for line in range(30))] * 4
    late = TOO_LATE.replace("'1'", repr(MARKUP))
    sidebar.open("links.ipynb", [LOAD, START_DRIVER, *filler, late], run=2)
    findings = sidebar.section("Findings")
    expect(findings).to_contain_text("No fault found")
    sidebar.notebook.run(6)
    expect(findings).to_contain_text(LATE_TITLE)
    expect(findings).to_contain_text(MARKUP)
    expect(sidebar.section("Timeline")).to_contain_text(MARKUP)
    assert sidebar.panel.locator("img, b").count() == 0
    expect(sidebar.status).to_have_text("1 finding")

    findings.get_by_role("button", name="In[2] line 3").click()
    expect(sidebar.marked).to_have_text("cuda.cuInit(0);")
    expect(sidebar.marked).to_be_in_viewport()

    sidebar.set_source(6, "# The line has moved down.\n" + late)
    findings.get_by_role("button", name="In[3] line 2").click()
    expect(sidebar.marked).to_contain_text("os.environ")
    expect(sidebar.marked).to_be_in_viewport()

    sidebar.set_source(6, "pass")
    findings.get_by_role("button", name="In[3] line 2").click()
    expect(sidebar.page.get_by_text("has been edited since it ran").first).to_be_visible()
    expect(sidebar.marked).to_have_count(0)

    name, report = sidebar.saved_report()
    assert name == "links-gpudoc.html"
    assert LATE_TITLE in report
    assert MARKUP not in report

    sidebar.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    sidebar.button("Copy report").click()
    expect(sidebar.notices).to_contain_text("Copied as Markdown")
    copied = sidebar.page.evaluate("navigator.clipboard.readText()")
    assert re.search(f"(?m)^#+ .*{LATE_TITLE}", copied)
    # As on a page that comes over plain HTTP.
    sidebar.page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    sidebar.button("Copy report").click()
    expect(sidebar.notices).to_contain_text("The report was not copied")
    expect(sidebar.notices.get_by_role("textbox")).to_have_value(re.compile(LATE_TITLE))


def test_links_reach_files_and_outlast_the_ids_of_cells(sidebar):
    (sidebar.lab.folder / "devices.py").write_text("import os\ndef choose():\n    " + SET_LATE)
    cells = [LOAD, START_DRIVER, "x = 1", "import devices\ndevices.choose()"]
    sidebar.open("old.ipynb", cells, run=4, with_ids=False)
    findings = sidebar.section("Findings")
    findings.get_by_role("button", name="devices.py line 3").click()
    expect(sidebar.page.locator(".jp-FileEditor .jp-gpudoc-marked")).to_have_text(SET_LATE)

    sidebar.switch_to("old.ipynb")
    sidebar.reload()
    findings.get_by_role("button", name="In[4] line 2").click()
    expect(sidebar.marked).to_have_text("devices.choose()")
    sidebar.notebook.command("notebook:merge-cell-above")
    sidebar.notebook.command("notebook:merge-cell-above")
    findings.get_by_role("button", name="In[2] line 3").click()
    expect(sidebar.marked).to_have_text("cuda.cuInit(0);")
    assert len(sidebar.sources()) == 2


def test_a_plug_ins_section_is_drawn_in_the_panel_and_the_dashboard(sidebar):
    sidebar.open("acme.ipynb", [LOAD, "%gpudoc", sections.SWITCH_ON], run=2)
    expect(sidebar.section("Timeline")).to_be_visible()
    expect(sidebar.section("Acme")).to_have_count(0)
    dashboard = sidebar.page.locator(".gpudoc-dashboard")
    expect(dashboard.get_by_role("tab", selected=True)).to_have_text("Devices")
    sidebar.notebook.run(2)
    expect(dashboard.get_by_role("tab", name="Acme")).to_be_visible()
    expect(dashboard.get_by_role("tab", selected=True)).to_have_text("Devices")
    dashboard.get_by_role("tab", name="Acme").click()
    acme = sidebar.section("Acme")
    for place in (acme, dashboard.locator(".widget-tab-contents > :visible")):
        for kind in sections.every_block(Site()).keys() - {"lanes"}:
            # A chart's title wraps where a space was.
            words = map(re.escape, [f"{kind}-words", *sections.MARKUP.split()])
            expect(place).to_contain_text(re.compile(r"\s*".join(words)))
        assert place.locator("img[src=x]").count() == 0
    expect(sidebar.section("Broken")).to_contain_text("ZeroDivisionError")

    expect(acme.locator("polyline")).to_have_attribute("points", "0,50 100,0")
    expect(acme).to_contain_text(re.compile(r"called from In\[3\] line 2.*acme/engine.py line 7"))
    acme.get_by_role("button", name="In[3] line 2").first.click()
    expect(sidebar.marked).to_contain_text("NCCL_ACME")


def test_the_keyboard_reaches_a_link_and_the_fix(sidebar):
    cells = [LOAD, START_DRIVER, TOO_LATE]
    sidebar.open("keys.ipynb", cells, run=3)
    expect(sidebar.button("Fix")).to_be_visible()

    def press(text):
        sidebar.show()
        expect(sidebar.panel).to_be_focused()
        for _ in range(12):
            sidebar.page.keyboard.press("Tab")
            if sidebar.page.evaluate("document.activeElement.textContent") == text:
                return sidebar.page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reached {text}")

    press("In[3] line 2")
    expect(sidebar.marked).to_contain_text("os.environ")
    press("Fix")
    expect(sidebar.page.locator(".jp-Notebook:visible .jp-Cell")).to_have_count(4)
    load, fix, *rest = sidebar.sources()
    assert [load, *rest] == cells
    assert fix.index("os.environ['CUDA_VISIBLE_DEVICES'] = '1'") < fix.rindex("cuInit(0)")

    sidebar.notebook.command("gpudoc:fix")
    assert len(sidebar.sources()) == 4


def test_fix_keeps_one_cell_tells_what_it_cannot_do_and_leaves_the_cursor(sidebar):
    cells = [
        f"{LOAD}\n{allocation(1)}",
        TOO_LATE,
        "os.environ['CUDA_LAUNCH_BLOCKING'] = '1'",
        "os.environ['CUDA_DEVICE_ORDER'] = 'PCI_BUS_ID' * (cuda.cuInit(0) + 1)",
        wait_for("typed"),
        "",
    ]
    sidebar.open("fixes.ipynb", cells, run=2)
    sidebar.notebook.run(4, wait=False)
    sidebar.wait_for_kernel("busy")
    sidebar.button("Fix").click()
    expect(sidebar.notices).to_contain_text("Waiting for the running cell")
    sidebar.editor(5).click()
    sidebar.page.keyboard.type("half a wo")
    (sidebar.lab.folder / "typed").touch()
    expect(sidebar.notices).to_contain_text("A set-up cell was added")
    sidebar.page.keyboard.type("rd")
    set_up, *rest = sidebar.sources()
    assert rest == [*cells[:-1], "half a word"]
    assert set_up.startswith(f"{LOAD}\n# Set-up by gpudoc")

    sidebar.notebook.run(3, 4)
    cards = sidebar.panel.get_by_role("article")
    cards.filter(has_text="CUDA_DEVICE_ORDER").get_by_role("button", name="Fix").click()
    expect(sidebar.notices).to_contain_text("No set-up cell was written")
    expect(sidebar.notices).to_contain_text("Not fixed: CUDA_DEVICE_ORDER")
    assert sidebar.sources() == [set_up, *rest]
    cards.filter(has_text="CUDA_LAUNCH_BLOCKING").get_by_role("button", name="Fix").click()
    expect(sidebar.notices).to_contain_text(re.compile("rewritten.*Not fixed: CUDA_DEVICE", re.S))
    both, *others = sidebar.sources()
    assert others == rest
    assert SET_LATE in both
    assert cells[2] in both
    sidebar.button("Go to the cell").click()
    expect(sidebar.marked).to_have_text(LOAD)


def test_fix_shows_a_corrected_line_and_writes_it_only_when_asked(sidebar):
    typo = "import os\nif os:\n    os.environ['CUDA_LAUNCH_BLOCKING'] = 'true'  # to debug"
    sidebar.open("line.ipynb", [LOAD, typo, typo], run=2)
    expect(sidebar.panel.locator("ins")).to_contain_text("= '1'")
    assert sidebar.sources()[1] == typo
    for says in ("Changed In[2] line 3", "Nothing was changed"):
        sidebar.button("Fix").click()
        expect(sidebar.notices).to_contain_text(says)
        assert sidebar.sources()[1:] == [typo.replace("true", "1"), typo]

    switch = sidebar.panel.get_by_role("switch")
    for state in (True, False):
        switch.click()
        expect(switch).to_be_checked(checked=state)
    sidebar.set_source(1, "%env NSYS_PROFILING_SESSION_ID=1")
    sidebar.notebook.run(1)
    switch.click()
    expect(sidebar.notices).to_contain_text(re.compile("Watch was not switched.*Nsight"))
    expect(switch).not_to_be_checked()


def test_load_waits_for_the_cell_and_lasts_through_a_restart_and_a_crash(sidebar):
    cells = [wait_for("clicked"), f"{START_DRIVER}\n{TOO_LATE}", "ctypes.string_at(0)"]
    sidebar.open("crash.ipynb", cells)
    sidebar.notebook.run(0, wait=False)
    sidebar.wait_for_kernel("busy")
    sidebar.button("Load gpudoc").click()
    expect(sidebar.notices).to_contain_text("Waiting for the running cell")
    (sidebar.lab.folder / "clicked").touch()
    expect(sidebar.section("Findings")).to_contain_text("No fault found")
    expect(sidebar.notices).to_be_empty()

    sidebar.restart()
    sidebar.notebook.run(1)
    expect(sidebar.section("Findings")).to_contain_text(re.compile(r"cause In\[1\] line 3"))

    sidebar.notebook.run(2, wait=False)
    sidebar.dialog.get_by_role("button").last.click()
    death = sidebar.section("The kernel died")
    expect(death).to_contain_text("segmentation fault")
    expect(sidebar.section("Findings")).to_contain_text("No fault found")
    expect(sidebar.status).to_have_text("kernel died")
    crash, _ = sidebar.saved_report()[1].split("Findings after the restart")
    assert re.search(r"segmentation fault.*ctypes\.string_at\(0\)", crash, re.S)

    sidebar.button("Dismiss").click()
    expect(death).to_have_count(0)
    sidebar.reload()
    expect(sidebar.status).to_have_text("0 findings")
    expect(sidebar.section("Findings")).to_be_visible()
    expect(death).to_have_count(0)


def test_a_running_cell_shows_its_charts_and_its_stacks_until_it_moves_on(sidebar):
    loop = (
        "kept = [cupy.empty(1 << 30)]\nwhile not os.path.exists('seen'):\n"
        "    kept.append(cupy.empty(1 << 20))\n    time.sleep(0.1)\nthreading.Event().wait()"
    )
    sidebar.open("train.ipynb", [LOAD, "import cupy, os, threading, time", loop], run=2)
    sidebar.notebook.run(2, wait=False)
    running = sidebar.section("Still running")
    expect(running.get_by_role("img", name="CuPy in use on GPU 0")).to_be_visible()
    expect(running.get_by_role("img", name="GPU use: 37%")).to_be_visible()
    running.get_by_role("button", name="In[3] line 4").click()
    expect(sidebar.marked).to_have_text("time.sleep(0.1)")

    running.locator("summary").first.click()
    sidebar.page.locator(".jp-gpudoc-body").evaluate("body => body.scrollTo(0, 1e6)")
    sidebar.notebook.command("gpudoc:stacks")
    stacks = running.get_by_text("MainThread")
    expect(stacks).to_be_in_viewport()
    (sidebar.lab.folder / "seen").touch()
    expect(running).to_contain_text("threading.Event().wait()")
    expect(stacks).to_have_count(0)

    sidebar.button("Show stacks").click()
    running.get_by_role("button", name="threading.py line").first.click()
    expect(sidebar.marked).to_have_text("waiter.acquire()")


def test_the_panel_follows_the_notebook_and_shuts_another_kernel_down(sidebar):
    sidebar.open("greedy.ipynb", [LOAD, allocation(2048), TOO_LATE], run=3)
    expect(sidebar.status).to_have_text("2.3 GiB · 1 finding")
    sidebar.open("clean.ipynb", [""])
    expect(sidebar.panel).not_to_contain_text(LATE_TITLE)
    sidebar.button("Load gpudoc").click()
    expect(sidebar.section("Findings")).to_contain_text("No fault found")
    expect(sidebar.section("GPU memory")).to_contain_text("the kernel of greedy.ipynb")
    expect(sidebar.status).to_have_text("0 findings")
    assert sidebar.sources() == [""]
    sidebar.switch_to("greedy.ipynb")
    expect(sidebar.section("Findings")).to_contain_text(LATE_TITLE)

    sidebar.switch_to("clean.ipynb")
    sidebar.button("Shut down greedy.ipynb").click()
    sidebar.dialog.get_by_role("button", name="Cancel").click()
    sidebar.button("Shut down greedy.ipynb").click()
    sidebar.dialog.get_by_role("button", name="Shut Down").click()
    expect(sidebar.panel).not_to_contain_text("greedy.ipynb")
    expect(sidebar.section("Findings")).to_be_visible()


def test_it_updates_while_native_code_holds_the_gil_and_explains_the_kill(sidebar):
    hold = "ctypes.PyDLL(None).sleep(600)"
    sidebar.open("stuck.ipynb", [LOAD, f"{allocation(1024)}\n{TOO_LATE}\n{hold}"], run=1)
    sidebar.notebook.run(1, wait=False)
    running = sidebar.section("Still running")
    expect(running).to_contain_text(hold)
    expect(sidebar.section("Findings")).to_contain_text(LATE_TITLE)
    expect(sidebar.section("Kernels holding memory")).to_contain_text("1.3 GiB")
    expect(running.locator("summary").first).not_to_have_text(
        running.locator("summary").first.text_content()
    )
    sidebar.button("Show stacks").click()
    expect(running.locator("details[open]").first).to_contain_text("In[2] line 10")

    sidebar.hide()
    sidebar.kill_kernel()
    sidebar.dialog.get_by_role("button").last.click()
    toast = sidebar.page.locator(".Toastify__toast", has_text="stuck.ipynb: The kernel")
    expect(toast).to_contain_text(re.compile("SIGKILL|killed"))
    toast.get_by_role("button", name="Details").click()
    death = sidebar.section("The kernel died")
    death.get_by_role("button", name="In[2] line 10").first.click()
    expect(sidebar.marked).to_have_text(hold)
    sidebar.button("Dismiss").click()
    expect(death).to_have_count(0)
    expect(sidebar.button("Load gpudoc")).to_be_visible()


@pytest.mark.parametrize(
    ("kernel", "says"), [("bare", "not installed in this kernel"), ("remote", "host, node7")]
)
def test_it_says_why_a_kernel_cannot_be_followed(sidebar, kernel, says):
    sidebar.open(f"{kernel}.ipynb", [""], kernel=kernel)
    expect(sidebar.panel).to_contain_text(says)
    expect(sidebar.button("Load gpudoc")).to_have_count(0)


def test_it_says_when_a_loaded_gpudoc_leaves_no_recording(sidebar):
    sidebar.open("unseen.ipynb", [""], kernel="unseen")
    sidebar.button("Load gpudoc").click()
    expect(sidebar.panel).to_contain_text("cannot find its recording")


def test_the_benchmark_button_shows_the_refusal_or_the_results(sidebar):
    # The stand-in runs no GPU kernel, so made-up results take the place of the measuring.
    measure = "from jupyter_gpudoc.interfaces.commands import bench\nbench._measure = {}"
    cells = [
        LOAD,
        "from jupyter_gpudoc.errors import InputError\n"
        "def refuse(*_): raise InputError('the benchmarks need <CuPy>')\n"
        + measure.format("refuse"),
        "from tests.support.bench import sound_results\n"
        + measure.format("lambda *_: list(sound_results().values())"),
    ]
    sidebar.open("bench.ipynb", cells, run=2)
    sidebar.button("Run benchmarks").click()
    expect(sidebar.notices).to_contain_text("the benchmarks need <CuPy>")
    sidebar.notebook.run(2)
    sidebar.button("Run benchmarks").click()
    expect(sidebar.section("Benchmarks")).to_contain_text(re.compile(r"4,?200 GB/s .*✔ ok, \d+%"))
    assert sidebar.sources() == cells


def test_a_hidden_panel_polls_seldom_and_not_at_all_with_no_kernel(sidebar):
    sidebar.open("hidden.ipynb", [LOAD, START_DRIVER, TOO_LATE], run=2)
    sidebar.hide()
    sidebar.notebook.run(2)
    expect(sidebar.status).to_have_text("1 finding")

    def requests_in_four_seconds():
        sidebar.page.wait_for_timeout(2500)
        seen = []
        sidebar.page.on("request", note := lambda request: seen.append(request.url))
        sidebar.page.wait_for_timeout(4000)
        sidebar.page.remove_listener("request", note)
        return len([url for url in seen if "/gpudoc/" in url])

    assert requests_in_four_seconds() <= 2
    sidebar.clear()
    assert requests_in_four_seconds() == 0
