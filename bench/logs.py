"""What it costs to report on a long nvidia-smi log."""

import json
import random
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from simdriver import MiB

from .tools import VRAMARK, Line, peak_resident

ROWS = 2_000_000
GPUS = 4
PEAK_MIB = 24_000
HEADER = "timestamp, index, name, utilization.gpu [%], memory.total [MiB], memory.used [MiB]\n"


def write_log(path: Path, rows: int) -> None:
    """The memory changes in every row, and peaks in only one."""
    chance, start = random.Random(1), datetime(2026, 3, 4)
    with path.open("w") as log:
        log.write(HEADER)
        for tick in range(rows // GPUS):
            second = f"{start + timedelta(seconds=tick):%Y/%m/%d %H:%M:%S}"
            for gpu in range(GPUS):
                used = PEAK_MIB if (tick, gpu) == (12_345, 2) else chance.randrange(4000, 6000)
                log.write(f"{second}.12{gpu}, {gpu}, NVIDIA RTX A5000, {used % 101} %, 24564 MiB, {used} MiB\n")


def run() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        long, short, result, page = (Path(folder, name) for name in ["long", "short", "json", "html"])
        write_log(long, ROWS)
        write_log(short, ROWS // 4)

        def report(log: Path) -> tuple[int, float]:
            return peak_resident([VRAMARK, "report", str(log), "--json", str(result), "--html", str(page)])

        quarter = min(report(short)[1] for _ in range(3))
        rounds = [report(long) for _ in range(3)]
        memory = max(resident for resident, _ in rounds)
        whole = min(seconds for _, seconds in rounds)
        size = page.stat().st_size
        peak = json.loads(result.read_text())["peak_bytes"]

    what = f"a log of {ROWS:,} rows"
    yield Line(f"{what}, a peak in one of them", f"{peak / MiB:.0f} MiB of {PEAK_MIB}", peak == PEAK_MIB * MiB)
    yield Line(f"{what}, memory", f"{memory / MiB:.1f} MiB", memory < 64 * MiB)
    yield Line(f"{what}, time", f"{whole:.2f} s, {whole / quarter:.1f} times a quarter of it", whole < 5 * quarter)
    yield Line(f"{what}, its page", f"{size / 1024:.0f} KiB", size < 2 * MiB)
