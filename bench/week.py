"""What a week costs on a made-up clock, and what reading a running block costs as its steps add up."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from simdriver import MiB

from .tools import FREE, VRAMARK, Line, machine, output, python
from .worlds import LISTS

DAY = 86_400
READS = """
import statistics, vramark

def step():
    with vramark.measure("step"):
        free(alloc(64 * MiB))

def cost_of_reading():
    times = []
    for _ in range(1000):
        step()
        began = time.perf_counter()
        m.peak_bytes
        times.append(time.perf_counter() - began)
    return statistics.median(times), statistics.mean(times)

with vramark.measure() as m:
    for count in (1000, 1_000_000):
        for _ in range(count):
            step()
        print(*cost_of_reading())
"""


def test_program(name: str) -> str:
    """The executable of one of the Rust tests."""
    command = ["cargo", "test", "--quiet", "--release", "--workspace", "--test", name, "--no-run"]
    messages = subprocess.check_output([*command, "--message-format=json"], cwd=Path(__file__).parents[1], text=True)
    built = [message for message in map(json.loads, messages.splitlines()) if message.get("executable")]
    return next(str(message["executable"]) for message in built if message["target"]["name"] == name)


def week(has_host_pids: bool) -> Iterator[Line]:
    what = f"a week with {'host' if has_host_pids else 'local'} PIDs"
    with tempfile.NamedTemporaryFile() as result:
        measured = [VRAMARK, "run", "--interval", "1s", "--json", result.name, "--"]
        command = [*measured, test_program("long_runs"), "a_week", "--ignored", "--nocapture"]
        env = {**os.environ, "HOST_PIDS": str(int(has_host_pids))}
        printed = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
        memory = json.loads(Path(result.name).read_text())["host_peak_bytes"]
    figures = next(line.split()[1:] for line in printed.splitlines() if line.startswith("week "))
    seconds, largest_file, last_file, stream, ending = map(float, figures)
    figure = f"{last_file / 1e6:.1f} MB at the end, and at most {largest_file / 1e6:.1f} MB"
    yield Line(f"{what}, its file", figure, largest_file <= 100e6)
    daily = stream / seconds * DAY
    yield Line(f"{what}, sent to a stream", f"{daily / 1e6:.0f} MB a day", daily <= 100e6)
    yield Line(f"{what}, memory", f"{memory / MiB:.0f} MiB", memory <= 64 * MiB)
    yield Line(f"{what}, from its end to its report", f"{ending:.2f} s", ending <= 10)


def thinned_worlds() -> Iterator[Line]:
    command = [test_program("worlds"), "many_thinned_worlds", "--ignored", "--nocapture"]
    counts: dict[str, dict[str, int]] = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        match line.split():
            case ["thinned", lists, outcome, count, *_]:
                counts.setdefault(lists, {"Same": 0, "InDoubt": 0, "InError": 0})[outcome] = int(count)
    for lists, count in counts.items():
        same, doubts, errors = count.values()
        figure = f"{same} unchanged, {doubts} with thinned_in_doubt, {errors} with thinned_in_error"
        yield Line(f"thinned worlds, {LISTS[lists]}", figure, doubts + errors == 0)


def reading() -> Iterator[Line]:
    with machine(**FREE) as driver:
        early_median, early_mean, late_median, late_mean = map(float, output(driver, python(READS)).split())
    figure = f"{late_median * 1e6:.0f} µs after a million steps, {late_median / early_median:.2f} times as after 1,000"
    figure += f" (means of {late_mean * 1e6:.0f} and {early_mean * 1e6:.0f} µs)"
    yield Line("reading a running block", figure, late_median <= 1.25 * early_median)


def run() -> Iterator[Line]:
    yield from reading()
    yield from week(has_host_pids=False)
    yield from week(has_host_pids=True)
    yield from thinned_worlds()
