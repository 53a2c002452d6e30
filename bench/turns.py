"""Times programs in short turns, since the machine's speed drifts. Each times one turn for each line of its input."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import time
from pathlib import Path

from .tools import machine

#: It has PyTorch's CUDA build.
PYTHON = str(Path(__file__).parents[1] / ".venv-frameworks/bin/python")


class Loop:
    """Between its turns it is stopped, and its vramark with it, so that the plain loop has the machine to itself."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            command,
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


def ratios_to_first(commands: dict[str, list[str]], starts: int, turns: int) -> dict[str, float]:
    """Each start of Python has a speed of its own, from its layout in memory, so these are medians of several."""
    ratios: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(starts):
        with machine(runtime=True) as driver, contextlib.ExitStack() as stack:
            env = {**driver.env, "PYTHONHASHSEED": "0"}
            loops = {name: stack.enter_context(contextlib.closing(Loop(it, env))) for name, it in commands.items()}
            seconds = dict.fromkeys(loops, 0.0)
            for _ in range(turns):
                for name in random.sample(list(loops), len(loops)):
                    seconds[name] += loops[name].seconds()
        first, *_ = seconds.values()
        for name, own in ratios.items():
            own.append(seconds[name] / first)
    return {name: statistics.median(own) for name, own in ratios.items()}
