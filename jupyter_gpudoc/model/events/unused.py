"""A model that runs on the CPU of a machine that has a GPU."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from jupyter_gpudoc.model.events import Event
from jupyter_gpudoc.model.events.machine import Build, MachineRead, PackagesRead
from jupyter_gpudoc.model.site import Site


class Placement(NamedTuple):
    """The line that left the model on the CPU."""

    # It built the model, and nothing moved that; it left a device parameter at its default; it
    # named the CPU; it turned off a flag such as `use_gpu`; it moved the model to a device that is
    # set somewhere else.
    how: Literal["built", "default", "chosen", "flag", "moved"]
    site: Site | None
    # The parameter or variable that holds the device, and the function that takes it.
    name: str = ""
    function: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class RanOnCpu(Event):
    """`site` is the line on which most of the time went."""

    kind = "ran-on-cpu"
    keep = 1

    reason: Literal["hidden", "build", "placement"]
    # The user's name for the model. Empty if it has none.
    model: str
    parameters: int
    is_training: bool
    machine: MachineRead
    packages: PackagesRead
    build: Build | None = None
    placement: Placement | None = None

    def describe(self) -> str:
        return "ran a model on the CPU"
