import subprocess
import sys

import pytest

from tests.support.kernel import ROOT

SLOW = """
import __main__
__main__.is_half_way.set()
__main__.is_in_hook.wait()
import needed
"""
PROGRAM = """
import importlib, threading
from jupyter_gpudoc.sources.trace.imports import ImportObserver
is_half_way, is_in_hook = threading.Event(), threading.Event()
def began(name):
    if name == "users":
        is_in_hook.set()
        importlib.import_module("slow")
ImportObserver((), began, print).install()
threading.Thread(target=importlib.import_module, args=["slow"]).start()
is_half_way.wait()
import users
"""
OBSERVER = """
import importlib, importlib.util, sys, threading
from jupyter_gpudoc.sources.trace.imports import ImportObserver
def began(name):
    print("began", name)
    return True
def ended(name):
    print("ended", name)
observer = ImportObserver(["package.part"], began, lambda name: ended(name))
observer.install()
"""
MODULES = {
    "slow": SLOW,
    "needed": "",
    "users": "print('imported')",
    "circular": "import circular; print('ran')",
    "broken": "1 / 0",
    "package/__init__": "",
    "package/part": "import package.part; print('ran')",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "package").mkdir()
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(program):
        command = [sys.executable, "-c", program]
        printed = subprocess.check_output(command, cwd=tmp_path, timeout=60, text=True)
        return ", ".join(printed.splitlines())

    return run


def test_a_hook_may_wait_for_a_module_that_another_thread_is_importing(run):
    assert run(PROGRAM) == "imported"


@pytest.mark.parametrize(
    ("module", "steps"),
    [
        ("circular", "began circular, ran, ended circular"),
        ("broken", "began broken, ended broken"),
        ("missing", "began missing, ended missing"),
        (
            "package.part",
            "began package, ended package, began package.part, ran, ended package.part",
        ),
    ],
)
def test_an_import_ends_on_time_though_a_sample_or_a_traceback_holds_its_frames(run, module, steps):
    program = f"""{OBSERVER}
kept = []
sys.setprofile(lambda frame, *_: kept.append(frame))
try:
    import {module}
except (ZeroDivisionError, ImportError) as error:
    kept.append(error)
print(observer.in_progress)
"""
    assert run(program) == f"{steps}, []"


def test_an_interrupt_in_the_last_hook_reaches_the_program_and_frees_the_lock(run):
    program = f"""{OBSERVER}
def ended(name):
    raise KeyboardInterrupt
try:
    import needed
except KeyboardInterrupt as error:
    kept, ended = error, print
    print(observer.in_progress)
del sys.modules["needed"]
threading.Thread(target=importlib.import_module, args=["needed"]).start()
"""
    assert run(program) == "began needed, [], began needed, needed"


def test_a_look_for_a_module_is_no_import_even_if_another_thread_has_its_lock(run):
    program = f"""{OBSERVER}
with importlib._bootstrap._ModuleLockManager("needed"):
    looking = threading.Thread(target=importlib.util.find_spec, args=["needed"])
    looking.start()
    looking.join()
importlib.util.find_spec("needed")
print(observer.in_progress)
"""
    assert run(program) == "[]"


def test_an_import_whose_lock_was_left_held_is_ended_with_the_statement(run, tmp_path):
    (tmp_path / "cut.py").write_text(
        "import importlib; importlib._bootstrap._get_module_lock('cut').acquire()"
    )
    program = f"""{OBSERVER}
import cut
print(observer.in_progress)
observer.end_leftovers()
print(observer.in_progress, "cut" in importlib._bootstrap._module_locks)
"""
    assert run(program) == "began cut, ['cut'], ended cut, [] False"


def test_imports_are_seen_when_green_threads_have_ids_that_importlib_does_not_use(run):
    program = f"""{OBSERVER}
import _thread, types
importlib._bootstrap._thread = types.SimpleNamespace(**vars(_thread))
_thread.get_ident = lambda: 1
import needed
_thread.get_ident = importlib._bootstrap._thread.get_ident
"""
    assert run(program) == "began needed, ended needed"
