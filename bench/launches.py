"""How much slower a launch-bound PyTorch loop is when it is measured, on the simulated runtime."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .tools import VRAMARK, Line, machine

PYTHON = str(Path(__file__).parents[1] / ".venv-frameworks/bin/python")
STARTS = 7
TURNS = 150
#: It times some 30 ms of launches for each line of its input. The machine's speed drifts too much for longer turns.
LOOP = """
import sys, time, torch
small = torch.ones(1, device="cuda")
for _ in sys.stdin:
    began = time.perf_counter()
    for _ in range(5000): small.add_(1)
    torch.cuda.synchronize()
    print(time.perf_counter() - began, flush=True)
"""
WRAPPERS = {"plain": [], "run": [VRAMARK, "run", "--"], "--trace": [VRAMARK, "run", "--trace", "--"]}


class Loop:
    """Between its turns it is stopped, and its vramark with it, so that the plain loop has the machine to itself."""

    def __init__(self, wrapper: list[str], env: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [*wrapper, PYTHON, "-c", LOOP],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        self.seconds()

    def seconds(self) -> float:
        assert self.process.stdout
        os.killpg(self.process.pid, signal.SIGCONT)
        # The sampler first catches up on what fell due meanwhile.
        time.sleep(0.005)
        print(file=self.process.stdin, flush=True)
        seconds = float(self.process.stdout.readline())
        os.killpg(self.process.pid, signal.SIGSTOP)
        return seconds

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.communicate()


def run() -> Iterator[Line]:
    """Each start of Python has a speed of its own, from its layout in memory, so there are several."""
    ratios: dict[str, list[float]] = {"run": [], "--trace": []}
    for _ in range(STARTS):
        with machine(runtime=True) as driver, contextlib.ExitStack() as stack:
            env = {**driver.env, "PYTHONHASHSEED": "0"}
            loops = {name: stack.enter_context(contextlib.closing(Loop(it, env))) for name, it in WRAPPERS.items()}
            seconds = dict.fromkeys(loops, 0.0)
            for _ in range(TURNS):
                for name in random.sample(list(loops), len(loops)):
                    seconds[name] += loops[name].seconds()
        for name, own in ratios.items():
            own.append(seconds[name] / seconds["plain"])
    for name, own in ratios.items():
        ratio = statistics.median(own)
        yield Line(f"a launch-bound PyTorch loop under {name}", f"{ratio:.3f} times the plain loop", ratio <= 1.02)
