"""Decides whether work on the CPU belongs on a GPU, and what keeps it from there."""

from __future__ import annotations

import ast
import os
import re
import sys
from contextlib import suppress
from functools import cached_property
from typing import Literal

from jupyter_gpudoc.frameworks.cuda import VISIBLE_DEVICES
from jupyter_gpudoc.model.devices import Gpu
from jupyter_gpudoc.model.events.machine import Build, MachineRead
from jupyter_gpudoc.model.events.order import EnvChanged
from jupyter_gpudoc.model.events.pace import TimeSpent
from jupyter_gpudoc.model.events.unused import RanOnCpu
from jupyter_gpudoc.model.site import Site
from jupyter_gpudoc.model.visibility import VARIABLES, visibility
from jupyter_gpudoc.sources.trace.sites import CellSource, is_users_frame
from jupyter_gpudoc.sources.trace.spots import FUNCTIONS
from jupyter_gpudoc.sources.trace.tracer import Tracer
from jupyter_gpudoc.sources.trace.training import InUse
from jupyter_gpudoc.sources.trace.unused.models import Model, largest_model
from jupyter_gpudoc.sources.trace.unused.placement import placement_of
from jupyter_gpudoc.sources.trace.watcher import Sample

# At least this share of the time, and this many seconds, must go on the model.
MODEL_SHARE, MODEL_SECONDS = 0.5, 3.0
# To be usable, a GPU needs room for a context, and for weights and an optimizer's state.
CONTEXT_BYTES, BYTES_TO_TRAIN, BYTES_TO_RUN = 2**30, 16, 4
_PACKAGES = {"tensorflow", "keras", "tf_keras", "jax", "flax", "optax", "equinox"}
_TRAINS = {"fit", "train_on_batch", "GradientTape", "grad", "value_and_grad"}


class Look:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._judged: TimeSpent | None = None
        self._has_said_hidden = False

    def at_long_run(self, cell: CellSource | None, sample: Sample | None) -> bool:
        """Looks at the objects of a cell or a job once."""
        spent, judged = self._tracer.state.latest(TimeSpent), self._judged
        if spent is None or not _is_model_work(spent) or not self._has_gpus:
            return False
        if cell and spent.site and spent.site.cell != cell.number:
            return False
        if judged and judged.run == spent.run:
            return False
        self._judged, project = spent, self._tracer.locator.project
        frames = [frame for frame, _ in sample.frames] if sample else []
        if any(frame.f_code.co_name == "_worker_loop" for frame in frames):
            return False  # A DataLoader's worker cannot use the GPU.
        frames = [frame for frame in frames if is_users_frame(frame, project)]
        site = next((site for site, _ in spent.by_line()), spent.site)
        in_use = InUse(self._tracer, site, frames, "\n".join(cell.typed) if cell else "")
        model = largest_model(in_use)
        if model is None or not model.gains_from_a_gpu:
            return False
        if model.framework == "PyTorch":
            is_training = spent.share("backward", "optimizer") > 0
            is_run = spent.share("forward", "backward", "optimizer") >= MODEL_SHARE
        else:
            is_training = not _TRAINS.isdisjoint(in_use.words)
            # Unlike torch's, these weights were not asked where they are.
            is_on_the_cpu = is_training and not _drives_a_gpu(spent)
            is_run = is_on_the_cpu and _share_inside(model.framework, spent) >= MODEL_SHARE
        return is_run and self._report(model, in_use, site, is_training=is_training)

    def at_listed_gpus(self, cell: CellSource, site: Site) -> None:
        if self._has_said_hidden or not self._has_gpus or not self._is_list_wrong():
            return
        in_use = InUse(self._tracer, None, [], "\n".join(cell.typed))
        if model := largest_model(in_use):
            is_training = not {"backward", *_TRAINS}.isdisjoint(in_use.words)
            last = in_use.origins.at(site)
            defines = last and (last.scopes or isinstance(last.node, (*FUNCTIONS, ast.ClassDef)))
            self._report(model, in_use, None if defines else site, is_training=is_training)

    @cached_property
    def _first_reading(self) -> MachineRead:
        return _read_machine()

    @property
    def _has_gpus(self) -> bool:
        with suppress(ImportError):  # `gpudoc run` also records Pythons that lack NVML's bindings.
            return bool(self._first_reading.inventory.gpus)
        return False

    def _is_list_wrong(self) -> bool:
        seen = visibility(self._first_reading.inventory, os.environ)
        return bool(seen.problem) and not seen.visible

    def _report(self, model: Model, in_use: InUse, site: Site | None, *, is_training: bool) -> bool:
        from jupyter_gpudoc.sources.check.survey import read_packages

        machine, packages = _read_machine(), read_packages()
        visible = [each.gpu for each in visibility(machine.inventory, os.environ).visible]
        needed = model.parameters * (BYTES_TO_TRAIN if is_training else BYTES_TO_RUN)
        if not any(_has_room(gpu, needed) for gpu in visible or machine.inventory.gpus):
            return False
        build = next((each for each in packages.builds if each.framework == model.framework), None)
        placement = placement_of(model, in_use, site, is_training=is_training)
        reason: Literal["hidden", "build", "placement"]
        if not visible:
            if not (self._is_list_wrong() or self._is_hidden_by_mistake(in_use, is_training)):
                return False
            reason, self._has_said_hidden = "hidden", True
        elif placement is None or (model.framework == "JAX" and _jax_is_told_to_use_the_cpu()):
            return False
        elif build and _cannot_run(build, machine):
            reason = "build"
        elif model.framework == "PyTorch":
            reason = "placement"
        else:
            return False
        self._tracer.emit(
            RanOnCpu(
                site=site,
                reason=reason,
                model=model.name,
                parameters=model.parameters,
                is_training=is_training,
                machine=machine,
                packages=packages,
                build=build,
                placement=placement,
            )
        )
        return True

    def _is_hidden_by_mistake(self, in_use: InUse, is_training: bool) -> bool:
        """An empty list is often meant, but not by code that also asks for a GPU to train on."""
        is_set = any(each.name == VISIBLE_DEVICES for each in self._tracer.state.all(EnvChanged))
        return is_set and is_training and any(in_use.origins.calls("is_available"))


def _read_machine() -> MachineRead:
    from jupyter_gpudoc.sources.probes.gpus import read_gpus

    environment = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    return MachineRead(inventory=read_gpus(), environment=environment)


def _is_model_work(spent: TimeSpent) -> bool:
    """Whether a model may be running, and nothing runs on a GPU."""
    # The driver's figure may tell of the cell before, so a count of allocations overrules it.
    if spent.allocations or (spent.allocations is None and _drives_a_gpu(spent)):
        return False
    share = spent.share("forward", "backward", "optimizer")
    if spent.gpu is None and ("jax" in sys.modules or "tensorflow" in sys.modules):
        share += spent.share("other", "reading")  # A compiled step shows no frames.
    return share >= MODEL_SHARE and share * spent.seconds >= MODEL_SECONDS


def _drives_a_gpu(spent: TimeSpent) -> bool:
    return bool(spent.gpu and spent.gpu.own)


def _share_inside(framework: str, spent: TimeSpent) -> float:
    """NumPy or scikit-learn may be what is busy. A function of JAX's shows no frames."""

    def is_inside(site: Site) -> bool:
        packages = {re.split(r"[/\\]", each.file or "")[0] for each in site.stack}
        return not packages.isdisjoint(_PACKAGES) if packages else framework == "JAX"

    inside = (each.seconds for each in spent.lines if each.site and is_inside(each.site))
    return sum(inside) / spent.seconds


def _jax_is_told_to_use_the_cpu() -> bool:
    return bool(sys.modules["jax"].config.jax_platforms == "cpu")


def _has_room(gpu: Gpu, needed: int) -> bool:
    free = gpu.usage.free
    is_open = not gpu.lost and gpu.compute_mode != "prohibited"
    return is_open and (free is None or free >= CONTEXT_BYTES + needed)


def _cannot_run(build: Build, machine: MachineRead) -> bool:
    vendor, driver = "rocm" if machine.inventory.vendor == "amd" else "cuda", machine.cuda_version
    if build.platform not in (vendor, "unknown"):
        return True
    return bool(driver and build.cuda and build.cuda[0] > driver[0])
