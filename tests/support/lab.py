"""A real JupyterLab on loopback, driven through Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.kernel import ROOT
from tests.support.ports import free_ports_config
from tests.support.server import once_listening

WAIT_SECONDS = 150
THEMES = {"light": "JupyterLab Light", "dark": "JupyterLab Dark"}
_PANEL = "window.jupyterapp.shell.currentWidget"
_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"


class Lab:
    """`url` ends with the base URL. Notebooks are in `folder`, recordings in `state_folder`."""

    def __init__(self, folder, *, base_url="/", env=None, arguments=(), python=sys.executable):
        self.folder = Path(folder) / "notebooks"
        self.state_folder = Path(folder) / "recordings"
        self.token = secrets.token_hex(16)
        self._home = Path(folder) / "jupyter"
        self._log = Path(folder) / "lab.log"
        self.folder.mkdir(parents=True)
        self.configure("@jupyterlab/apputils-extension:notification", fetchNews="false")
        self.configure("@jupyterlab/notebook-extension:tracker", windowingMode="none")
        environment = {
            **os.environ,
            "PATH": os.pathsep.join([str(Path(python).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT),
            "GPUDOC_DIR": str(self.state_folder),
            "IPYTHONDIR": str(self._home / "ipython"),
            "JUPYTER_CONFIG_DIR": free_ports_config(self._home / "_config"),
            **{
                f"JUPYTER{name}_DIR": str(self._home / name.lower())
                for name in ("_DATA", "_RUNTIME", "LAB_SETTINGS", "LAB_WORKSPACES")
            },
            **(env or {}),
        }
        environment.pop("PYTEST_CURRENT_TEST", None)
        command = [
            *(str(python), "-m", "jupyterlab", "--no-browser", "--allow-root"),
            *("--ip=127.0.0.1", "--port=0", f"--ServerApp.base_url={base_url}"),
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            *arguments,
        ]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        try:
            self.url = once_listening(self, self._home / "_runtime")["url"]
        except BaseException:
            self.close()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def configure(self, plugin, **settings):
        """Takes effect in pages opened afterwards."""
        path = self._home / "lab_settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))

    def open_notebook(self, browser, cells, *, name="work.ipynb", theme="light", size=(1280, 900)):
        """Writes a notebook of those code cells, and opens it in a page of its own."""
        import nbformat

        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        self.configure("@jupyterlab/apputils-extension:themes", theme=THEMES[theme])
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(WAIT_SECONDS * 1000)
        opened = Notebook(page, self.folder / name)
        page.goto(f"{self.url}lab/workspaces/{secrets.token_hex(4)}?token={self.token}")
        page.wait_for_function("window.jupyterapp")
        page.evaluate("window.jupyterapp.restored.then(() => null)")
        opened.command("docmanager:open", path=name)
        page.wait_for_function(_IDLE)
        return opened

    def close(self):
        with suppress(psutil.NoSuchProcess):
            for kernel in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    kernel.kill()
        self.process.kill()
        self.process.wait()


class Notebook:
    """`page` is Playwright's. Cells are counted from 0."""

    def __init__(self, page, path):
        self.page, self.path = page, path
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def command(self, name, *, wait=True, **arguments):
        call = "window.jupyterapp.commands.execute(name, args).then(() => null)"
        script = f"([name, args]) => {call}" if wait else f"([name, args]) => {{ {call}; }}"
        self.page.evaluate(script, [name, arguments])

    def run(self, *indices, wait=True):
        for index in indices:
            self.page.evaluate(f"index => {{ {_PANEL}.content.activeCellIndex = index; }}", index)
            self.command("notebook:run-cell", wait=wait)

    def reload(self):
        self.page.reload()
        self.page.wait_for_function(_IDLE)

    def restart(self):
        self.page.evaluate(f"{_PANEL}.sessionContext.restartKernel()")

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-Cell-outputArea")

    def save(self):
        """The notebook as it then is on disk."""
        self.page.evaluate(f"{_PANEL}.context.save()")
        return json.loads(self.path.read_text())


@contextmanager
def chromium():
    """The system's Chromium, or else Playwright's own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def running_lab(folder, **options):
    lab = Lab(folder, **options)
    try:
        yield lab
    finally:
        lab.close()
