"""These tests need a GPU, an installed vramark and requirements.txt, but no network and nothing else in the checkout.

A framework is skipped only if no CUDA build of it is installed. One that crashes is a failure.
"""

import contextlib
import functools
import importlib.util
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
SETTLING_SECONDS = 3

#: For each framework, code that defines `take(size)`, which returns an object holding that much GPU memory.
FRAMEWORKS = {
    "driver": """
import card
card.make_context()
take = card.Allocation
def give_back(): pass
""",
    "torch": """
import torch
def take(size):
    held = torch.zeros(size, dtype=torch.uint8, device="cuda"); torch.cuda.synchronize(); return held
def give_back(): torch.cuda.empty_cache()
""",
    "cupy": """
import cupy
def take(size):
    held = cupy.zeros(size, dtype=cupy.uint8); cupy.cuda.Device().synchronize(); return held
def give_back(): cupy.get_default_memory_pool().free_all_blocks()
""",
    "jax": """
import os; os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
import jax
def take(size): return jax.numpy.zeros(size, dtype="uint8", device=jax.devices("gpu")[0]).block_until_ready()
def give_back(): pass
""",
}
#: The package that a CUDA build has, and a file in it.
CUDA_BUILDS = {
    "torch": ("torch", "lib/libtorch_cuda.so"),
    "torchvision": ("torchvision", "__init__.py"),
    "cupy": ("cupy", "__init__.py"),
    "jax": ("jax_plugins", "xla_cuda*"),
    "onnx": ("onnx", "__init__.py"),
    "onnxruntime": ("onnxruntime", "capi/libonnxruntime_providers_cuda.so"),
}


@functools.cache
def has_gpu():
    return subprocess.run([sys.executable, PROGRAMS / "card.py"], timeout=60).returncode != os.EX_UNAVAILABLE


def used_mebibytes():
    """Of all cards. It starts NVML in a process of its own, so that this one keeps no GPU awake."""
    asked = subprocess.run(
        [Host.command, "--query-gpu=memory.used", "--format=csv,noheader,nounits"], stdout=subprocess.PIPE
    )
    return sum(int(word) for word in asked.stdout.split() if word.isdigit())


class Host:
    """Runs programs and vramark, and keeps their results and recordings in `folder`."""

    command = shutil.which("vramark") or Path(sys.executable).with_name("vramark")
    idle_mebibytes = math.inf

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def settle(self):
        """Waits until a program that has ended is off the card, where it would distort the next one's start."""
        if any(process.poll() is None for process in self.started):
            return
        deadline = time.monotonic() + SETTLING_SECONDS
        while (used := used_mebibytes()) > Host.idle_mebibytes + 32 and time.monotonic() < deadline:
            time.sleep(0.02)
        Host.idle_mebibytes = used

    def need(self, *names):
        for name in names:
            package, file = CUDA_BUILDS[name]
            spec = importlib.util.find_spec(package)
            if not (spec and any(any(Path(place).glob(file)) for place in spec.submodule_search_locations)):
                pytest.skip(f"no CUDA build of {name} is installed")

    def program(self, name, *arguments):
        return [sys.executable, PROGRAMS / f"{name}.py", *map(str, arguments)]

    def start(self, command):
        self.settle()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen(command, cwd=PROGRAMS, start_new_session=True, **pipes))
        return self.started[-1]

    def run(self, command):
        """Returns the exit code and the output."""
        process = self.start(command)
        output, _ = process.communicate()
        return process.returncode, output

    def answer(self, command):
        """Runs a command that must succeed, and whose last line is JSON."""
        code, output = self.run(command)
        assert code == 0, f"the program exited with {code}"
        return json.loads(output.splitlines()[-1])

    def vramark(self, subcommand, *arguments, command=None):
        """Returns the exit code and the JSON result, which has what the command printed under `output`."""
        result = self.folder / f"{len(self.started)}-{subcommand}.json"
        flags = ["--json", result, *arguments]
        if subcommand == "run":
            flags += ["--output", result.with_suffix(".jsonl")]
        code, output = self.run([self.command, subcommand, *flags, *(["--", *command] if command else [])])
        assert result.exists(), f"vramark {subcommand} exited with {code}, and gave no result"
        return code, {**json.loads(result.read_text()), "output": output}

    def close(self):
        """A test that was cut short leaves nothing on the GPU. vramark passes SIGTERM on to what it has started."""
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(3)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Framework:
    def __init__(self, name, host):
        self.name, self.host = name, host

    def command(self, code):
        setup = f"import json, sys, time\nMiB, GiB = 1 << 20, 1 << 30\n{FRAMEWORKS[self.name]}\n"
        return [sys.executable, "-c", setup + "take(MiB); give_back()\n" + textwrap.dedent(code)]

    def script(self, code):
        return self.host.answer(self.command(code))

    def run(self, code, *flags):
        """`vramark run` on code. Returns the exit code, and the figures of the GPU that it used."""
        exit_code, result = self.host.vramark("run", *flags, command=self.command(code))
        return exit_code, max(result["gpus"], key=lambda gpu: gpu["peak_bytes"] or 0)


@pytest.fixture
def host(tmp_path, monkeypatch):
    if not has_gpu():
        pytest.skip("CUDA finds no GPU")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    with contextlib.closing(Host(tmp_path)) as made:
        yield made


@pytest.fixture(params=FRAMEWORKS)
def framework(request, host):
    if request.param != "driver":
        host.need(request.param)
    return Framework(request.param, host)
