"""What always-on sampling costs a training loop: `python -m benchmarks.slow`. It needs a GPU.

With `--gains`, it sets the gain that gpudoc predicts for each fix beside the one that it brings.
docs/performance.md has the method.
"""

import argparse
import importlib.util
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.overhead import Reading, interval, ratios, rotated, verdict
from tests.support.jobs import GPUDOC
from tests.support.kernel import Kernel
from tests.support.ports import free_port
from tests.support.slow_loops import NOTEBOOKS, SLOW, START

TARGETS = {"GPU-bound step": 1.01, "small MLP's step": 1.02}
TURN_SECONDS = 0.03
# The small step is far noisier, so it gets the turns after these. TraceML sits those out.
OPENING_TURNS = 8
# A job that says nothing for this long has failed or hangs. A cold disk makes a slow start.
SILENCE_SECONDS = 180
PREDICTION = r"(at most|over|would be) [\d.]+ times"
TRAINER = """
import contextlib, os, socket, time, torch, torch.nn as nn
traced = lambda net: contextlib.nullcontext()
if os.environ["UNDER"] == "TraceML":
    import traceml_ai
    traceml_ai.init(mode="auto")
    traced = traceml_ai.trace_step
# Where the system puts the loop and autograd's thread moves a small step by more than gpudoc does.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
def workload(width, batch):
    layers = [part for _ in range(3) for part in (nn.Linear(width, width), nn.GELU())]
    net, x = nn.Sequential(*layers).cuda(), torch.randn(batch, width, device="cuda")
    return net, torch.optim.SGD(net.parameters(), 0.01), x
def seconds_a_step(net, optimiser, x, seconds):
    began, steps = time.perf_counter(), 0
    while time.perf_counter() < began + seconds:
        with traced(net):
            optimiser.zero_grad()
            loss = net(x).square().mean()
            loss.backward()
            optimiser.step()
        loss.item()
        steps += 1
    return (time.perf_counter() - began) / steps
workloads = workload(4096, 1024), workload(256, 64)
for each in workloads:
    seconds_a_step(*each, 0.05)
line = socket.socket(socket.AF_UNIX)
line.connect(os.environ["LINE"])
orders = line.makefile("rw")
for order in orders:
    index, seconds = order.split()
    print(seconds_a_step(*workloads[int(index)], float(seconds)), file=orders, flush=True)
"""


def command(name: str) -> list[str]:
    if name == "TraceML":
        ports = ["--aggregator-port", str(free_port()), "--master-port", str(free_port())]
        start = "from traceml_ai.launcher.cli import main; main()"
        return [sys.executable, "-c", start, "run", *ports, "train.py"]
    return [*([*GPUDOC, "run", "--"] if name == "gpudoc" else []), sys.executable, "train.py"]


def overhead(groups: int, seconds: float) -> int:
    others = ["gpudoc", *["TraceML"] * bool(importlib.util.find_spec("traceml_ai"))]
    members = [(group, name) for group in range(groups) for name in ("bare", "gpudoc")]
    members += [(group, name) for group in range(min(groups, 5)) for name in others[1:]]
    began = time.monotonic()
    with ExitStack() as stack:
        top, listeners = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for group, name in members:
            (folder := top / f"{name}{group}").mkdir()
            (folder / "train.py").write_text(TRAINER)
            listeners.append(listener := socket.socket(socket.AF_UNIX))
            listener.bind(str(folder / "line"))
            listener.listen()
            listener.settimeout(SILENCE_SECONDS)
            given = {"UNDER": name, "LINE": str(folder / "line"), "GPUDOC_DIR": str(folder)}
            given["PYTHONHASHSEED"] = str(group)
            options = {"cwd": folder, "env": os.environ | given, "stdout": subprocess.DEVNULL}
            stack.enter_context(subprocess.Popen(command(name), **options))
        # These close first. Else a job that starts too late waits for orders, and is waited for.
        listeners = [stack.enter_context(each) for each in listeners]
        ends = [stack.enter_context(each.accept()[0]) for each in listeners]
        for end in ends:
            end.settimeout(SILENCE_SECONDS)
        lines = [stack.enter_context(end.makefile("rw")) for end in ends]
        print(f"{len(members)} jobs started in {time.monotonic() - began:.0f} s", flush=True)
        taken = take_turns(list(zip(members, lines, strict=True)), seconds)
        verdicts = []
        for label, target in TARGETS.items():
            readings: list[Reading] = [{} for _ in range(groups)]
            for group, name in members:
                readings[group][name] = statistics.mean(taken[label, group, name])
            verdicts.append(verdict(readings, target))
            bare = 1000 * statistics.median(each["bare"] for each in readings)
            figures = "  ".join(figure(readings, name) for name in others)
            print(f"{label}: bare {bare:.2f} ms  {figures}  target {target}x  {verdicts[-1]}")
    return int("MISSED" in verdicts)


def take_turns(players: list, seconds: float) -> dict[tuple[str, int, str], list[float]]:
    taken: dict[tuple[str, int, str], list[float]] = {}
    deadline, turn = time.monotonic() + seconds, 0
    while time.monotonic() < deadline or turn < OPENING_TURNS:
        index = turn % 2 if turn < OPENING_TURNS else 1
        for (group, name), line in rotated(players, turn):
            if turn < OPENING_TURNS or name != "TraceML":
                print(index, TURN_SECONDS, file=line, flush=True)
                key = list(TARGETS)[index], group, name
                taken.setdefault(key, []).append(float(line.readline()))
        turn += 1
    return taken


def figure(readings: list[Reading], name: str) -> str:
    each = ratios([reading for reading in readings if name in reading], name)
    return "{} {:.3f}x ({:.3f} to {:.3f})".format(name, statistics.median(each), *interval(each))


def gains(names: list[str], seconds: float) -> int:
    with tempfile.TemporaryDirectory() as folder, closing(Kernel(folder)) as kernel:
        kernel.run("%load_ext gpudoc")
        kernel.run(START)
        for name in names:
            loop, rates = (NOTEBOOKS | SLOW)[name], []
            for version, magic in ((loop, "%%gpudoc profile"), (loop.fixed(), "")):
                result = version.play(kernel, seconds, magic)[0]
                rates.append(kernel.evaluate("(steps - 1) / (last - first)"))
                if magic:
                    said = re.search(PREDICTION, " ".join(result.shown.split()))
            predicted = said[0] if said else "nothing"
            print(f"{name}: predicted {predicted}, measured {rates[1] / rates[0]:.1f}x", flush=True)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gains", nargs="*", metavar="LOOP", help="by default, the notebooks'")
    parser.add_argument("--groups", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=80)
    arguments = parser.parse_args()
    if arguments.gains is not None:
        return gains(arguments.gains or list(NOTEBOOKS), 2)
    return overhead(arguments.groups, arguments.seconds)


if __name__ == "__main__":
    sys.exit(main())
