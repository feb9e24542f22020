"""Wraps functions so that they behave as before, and puts them back."""

from __future__ import annotations

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, SupportsIndex

from jupyter_gpudoc.sources.compilers import keep_from_compiler, mark_opaque

# Told the exception, or None, once the call is over.
After = Callable[[BaseException | None], None]
# Given the call's arguments before it runs.
Before = Callable[..., After | None]
Guard = Callable[..., Any]

_ABSENT = object()


class Patch:
    def __init__(self, owner: object, name: str, replacement: object) -> None:
        self.owner, self.name, self.replacement = owner, name, replacement
        self.original = vars(owner).get(name, _ABSENT)
        self.active = True

    def undo(self) -> bool:
        """False if another wrapper now sits on top. Ours then stays, and only passes calls on."""
        self.active = False
        if vars(self.owner).get(self.name) is not self.replacement:
            return False
        if self.original is _ABSENT:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self.original)
        return True


class Patches:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._made: list[Patch] = []

    def replace(self, owner: object, name: str, replacement: object) -> Patch:
        patch = Patch(owner, name, replacement)
        setattr(owner, name, replacement)
        self._made.append(patch)
        return patch

    def wrap(self, owner: object, name: str, before: Before, *, must_run: bool = False) -> Patch:
        """Wraps a module's, a class's or an object's function, or a property's setter.

        With `must_run`, it is called even if the program's signal handler raises during `before`.
        """
        is_class = isinstance(owner, type)
        current = inspect.getattr_static(owner, name) if is_class else getattr(owner, name)
        original: Any = current.fset if isinstance(current, property) else current
        if isinstance(current, staticmethod | classmethod):
            original = current.__func__
        if not callable(original):
            raise AttributeError(f"{name} is no longer a function")
        guard = self._guard

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            try:
                after = guard(_begin, before, args, kwargs) if patch.active else None
            except BaseException:
                if must_run:
                    original(*args, **kwargs)
                raise
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                # From Python 3.11, this takes the wrapper out of the traceback.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                if after is not None:
                    guard(after, error)
                raise
            if after is not None:
                guard(after, None)
            return result

        replacement = _disguised(wrapper, original, owner, name)
        if isinstance(current, property):
            replacement = current.setter(replacement)
        elif isinstance(current, staticmethod | classmethod):
            replacement = type(current)(replacement)
        patch = self.replace(owner, name, replacement)
        return patch

    def undo_all(self) -> None:
        while self._made:
            self._made.pop().undo()


def _begin(before: Before, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    return before(*args, **kwargs)


class _Builtin:
    """Stands for a callable that, unlike a function, is not bound when read from an instance."""

    __wrapped__: Any
    _address: str | None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __eq__(self, other: object) -> bool:
        """Code asks, for example, whether `os.execve in os.supports_fd`."""
        return self is other or bool(self.__wrapped__ == other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self._address is None:
            return self.__wrapped__.__reduce_ex__(protocol)
        return pkgutil.resolve_name, (self._address,)


def _disguised(wrapper: Any, original: Any, owner: object, name: str) -> Any:
    functools.update_wrapper(wrapper, original)
    # A warning's `stacklevel` does not count the frames of a file with these words in its name.
    unseen = f"{__file__} (skipped like importlib._bootstrap)"
    wrapper.__code__ = wrapper.__code__.replace(co_filename=unseen)
    mark_opaque(wrapper)
    keep_from_compiler(wrapper, with_callees=False)
    module = owner.__name__ if isinstance(owner, ModuleType) else None
    if hasattr(type(original), "__get__") and not inspect.ismethod(original):
        if module:
            # Pickle looks a function up by these names, and must find this very object.
            wrapper.__module__, wrapper.__qualname__ = module, name
        return wrapper
    members = {
        "__call__": staticmethod(wrapper),
        "__class__": original.__class__,
        "__wrapped__": staticmethod(original),
        "__doc__": original.__doc__,
        "__module__": wrapper.__module__,
        "_address": module and f"{module}:{name}",
    }
    stand_in = type(type(original).__name__, (_Builtin,), members)()
    mark_opaque(stand_in)
    return stand_in


def resolve(target: str) -> tuple[object, str]:
    """The owner and name of "module:attribute.path". Raises KeyError if any part is absent."""
    module, _, path = target.partition(":")
    owner: object = sys.modules[module]
    *parents, name = path.split(".")
    for parent in parents:
        owner = vars(owner)[parent]
    if name not in vars(owner):
        raise KeyError(name)
    return owner, name
