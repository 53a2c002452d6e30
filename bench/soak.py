"""Twenty real minutes of eight GPUs that change at every reading, with 30 blocks a second. It runs only when named."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from simdriver import CONTEXT_BYTES, GiB, MiB

from .tools import VRAMARK, Line, machine, python

SECONDS = int(os.environ.get("SECONDS_OF_SOAK", "1200"))
BLOCKS = 30 * SECONDS
PEAK = 20 * GiB + CONTEXT_BYTES
PROGRAM = f"""
import vramark

with vramark.measure("spike"):
    address = alloc(20 * GiB, gpu=3)
    wait_sampled()
    free(address)
for gpu in range(8):
    churn(4 * GiB, 0.001, gpu, seed=gpu)
began = time.monotonic()
for step in range({BLOCKS}):
    with vramark.measure("step"):
        time.sleep(max(0, began + (step + 1) / 30 - time.monotonic()))
print(time.monotonic(), flush=True)
os._exit(0)
"""


def footprint(pid: int, folder: Path) -> int:
    """Its resident memory and the temporary files. It is 0 once the process has ended."""
    with contextlib.suppress(FileNotFoundError):
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        return resident + sum(path.stat().st_size for path in folder.rglob("*"))
    return 0


def run() -> Iterator[Line]:
    with machine(gpus=8) as driver:
        temporary, recording, result = (driver.directory / name for name in ["tmp", "run.jsonl", "result.json"])
        temporary.mkdir()
        recording.touch()
        command = [VRAMARK, "run", "-o", str(recording), "--json", str(result), "--", *python(PROGRAM)]
        env = {**driver.env, "TMPDIR": str(temporary)}
        footprints, sizes = [], []
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                footprints.append(footprint(process.pid, temporary))
                sizes.append(recording.stat().st_size)
                time.sleep(0.1)
            ending = time.monotonic() - float(process.communicate()[0])
        summary = json.loads(result.read_text())
        reported = subprocess.run([VRAMARK, "report", str(recording), "--json", "-"], capture_output=True, check=True)
        last_size = recording.stat().st_size

    half = len(footprints) // 2
    first, second = max(footprints[:half]) / MiB, max(footprints[half:]) / MiB
    figure = f"{first:.1f} MiB in the first half, {second:.1f} MiB in the second"
    yield Line("memory and temporary files", figure, max(first, second) <= 64)
    figure = f"{last_size / 1e6:.1f} MB at the end; at most {max(sizes[:half]) / 1e6:.1f} MB in the first half"
    yield Line("the recording", f"{figure}, {max(sizes[half:]) / 1e6:.1f} MB in the second", max(sizes) <= 100e6)
    yield Line("from the command's end to the report", f"{ending:.1f} s", ending <= 10)
    calls = summary["phases"][1]["calls"]
    is_right = (summary["peak_bytes"], calls) == (PEAK, BLOCKS) and json.loads(reported.stdout) == summary
    yield Line("the peak, the calls, and the file's report", "right" if is_right else "wrong", is_right)
    yield Line("readings of all cards", f"one every {summary['sampling']['interval_seconds'] * 1e3:.1f} ms")
