"""Sees imports begin and end, and takes no part in them.

A loader wrapped round the module would add frames to tracebacks and swallow its warnings. So this
finder finds nothing. It learns that an import is over from the release of its import lock.
"""

from __future__ import annotations

import _imp
import _thread
import importlib._bootstrap
import sys
import threading
from collections.abc import Callable, Container
from copy import copy
from functools import partial
from typing import Any

_STANDARD_LIBRARY = sys.stdlib_module_names
_OWN_PACKAGES = ("gpudoc", "jupyter_gpudoc")


def _thread_id() -> int:
    """As importlib sees it: eventlet gives that the real `_thread`, and patches everyone else's."""
    return int(getattr(importlib._bootstrap, "_thread", _thread).get_ident())


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.modules: list[str] = []
        self.package = ""


class ImportObserver:
    """Reports an import that enters another package, or is listed. Most do neither."""

    def __init__(
        self,
        listed: Container[str],
        began: Callable[[str], bool | None],
        ended: Callable[[str], None],
    ) -> None:
        self._listed, self._began, self._ended = listed, began, ended
        self._locks: dict[str, Any] = getattr(importlib._bootstrap, "_module_locks", {})
        self._thread = _PerThread()
        self._waiting: set[str] = set()

    @property
    def in_progress(self) -> list[str]:
        """This thread's reported imports, outermost first."""
        return self._thread.modules

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def keep_first(self) -> None:
        """A finder put ahead of this one would hide the imports that it serves."""
        if sys.meta_path[0] is not self and self in sys.meta_path:
            self.uninstall()
            self.install()

    def uninstall(self) -> None:
        # A new list, since another thread may be part of the way through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        package = name.partition(".")[0]
        if package == self._thread.package and name not in self._listed:
            return
        if name in _STANDARD_LIBRARY:
            self.before_standard(name)
        if package in _STANDARD_LIBRARY or package in _OWN_PACKAGES or name in self._waiting:
            return
        # `importlib.util.find_spec` and `reload` ask too, but hold no lock.
        reference = self._locks.get(name)
        lock = getattr(reference and reference(), "__dict__", {})
        if lock.get("owner") != _thread_id() or not self._begin_unlocked(name):
            return
        # Its death would not do as a sign: a sample or a traceback may keep the lock alive.
        lock["release"] = partial(self._release, reference, name, copy(lock.get("count")))
        self._thread.modules.append(name)
        self._thread.package = package
        self._waiting.add(name)

    def before_standard(self, name: str) -> None:
        """A module of the standard library is being looked for."""

    def _begin_unlocked(self, name: str) -> bool | None:
        """A finder is called under the global import lock, which Python frees between finders.

        A hook that waited under it for a module that the sampler is importing would hang both.
        """
        try:
            _imp.release_lock()
        except RuntimeError:  # It was called directly.
            return self._began(name)
        try:
            return self._began(name)
        finally:
            _imp.acquire_lock()

    def end_leftovers(self) -> None:
        """An interrupt within Python's own locking can leave a lock held."""
        for name in self._thread.modules[::-1]:
            self._finish(name)

    def invalidate_caches(self) -> None:
        """Part of the finder's protocol, which some tools call without asking."""

    def _release(self, reference: Any, name: str, count_at_start: object) -> None:
        lock = reference()
        # A circular import takes the lock again, and gives it back.
        is_over = lock.count == count_at_start
        if is_over:
            del lock.release
        type(lock).release(lock)
        if is_over and name in self._thread.modules:
            self._finish(name)

    def _finish(self, name: str) -> None:
        try:
            self._ended(name)
        finally:
            modules = self._thread.modules
            self._waiting.discard(name)
            modules.remove(name)
            self._thread.package = modules[-1].partition(".")[0] if modules else ""
