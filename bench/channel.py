"""The room that the channel for phases takes, while sixteen ranks make blocks as fast as they can."""

import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.tools import FREE, VRAMARK, Line, machine, python
from simdriver import MiB

RANKS = 16
CALLS = 5000


def room_taken(folder: Path) -> int:
    """By each file's size or its room on disk, whichever is more."""
    total = 0
    for path in folder.glob("vramark-phases-*/*"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            total += max(status.st_size, status.st_blocks * 512)
    return total


def run() -> Iterator[Line]:
    rank = python(f"import vramark\nfor _ in range({CALLS}):\n with vramark.measure('step'): pass")
    job = python(f"import subprocess\nfor rank in [subprocess.Popen({rank}) for _ in range({RANKS})]: rank.wait()")
    with machine(gpus=8, **FREE) as driver:
        result = driver.directory / "result.json"
        env = {**driver.env, "TMPDIR": str(driver.directory)}
        command = [VRAMARK, "run", "--json", str(result), "--", *job]
        most = 0
        with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                # The folder goes at the end.
                with contextlib.suppress(FileNotFoundError):
                    most = max(most, room_taken(driver.directory))
                time.sleep(0.01)
        calls = sum(phase["calls"] for phase in json.loads(result.read_text())["phases"])
    yield Line(f"the channel's files, {RANKS} ranks on 8 GPUs", f"{most / MiB:.2f} MiB", most <= 2 * MiB)
    yield Line("blocks that were counted", f"{calls:,} of {RANKS * CALLS:,}", calls == RANKS * CALLS)
