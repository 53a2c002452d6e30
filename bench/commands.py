"""Does `bench --command` time a command as hyperfine does?"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator

from .tools import VRAMARK, Line, machine, output

TURNS = 10
COUNTS = ["--warmup", "1", "--runs", "5"]
#: Each takes about 100 ms.
COMMANDS = {
    "sleeps": "sleep 0.1",
    "computes": f"{sys.executable} -S -c 'sum(range(5_000_000))'",
}


def run() -> Iterator[Line]:
    if not shutil.which("hyperfine"):
        yield Line("a command's median, against hyperfine's", "hyperfine is not installed", False)
        return
    with machine() as driver:
        result = driver.directory / "result.json"

        def times(*tool: str) -> list[float]:
            output(driver, [*tool, str(result), *COUNTS])
            return list(json.loads(result.read_text())["results"][0]["times"])

        for kind, command in COMMANDS.items():
            ours: list[float] = []
            theirs: list[float] = []
            for _ in range(TURNS):
                ours += times(VRAMARK, "bench", "--command", command, "--json")
                theirs += times("hyperfine", command, "--export-json")
            own, peer = statistics.median(ours), statistics.median(theirs)
            figure = f"{own * 1e3:.1f} ms / {peer * 1e3:.1f} ms = {own / peer:.3f}"
            what = f"the median of a command that {kind}, against hyperfine's, interleaved"
            yield Line(what, figure, abs(own / peer - 1) <= 0.03)
