"""Made-up worlds with a known truth, through the real planner and analysis. The Rust tests' `worlds` makes them."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from .tools import Line

LISTS = {
    "Local": "local PIDs",
    "Threads": "threads' numbers",
    "Host": "host PIDs",
    "OwnContainer": "lists without other containers",
    "Sandbox": "a whole sandbox as one PID",
    "Sizeless": "lists without sizes",
    "Empty": "empty lists",
}
WITHOUT_SIZES = ["Sizeless", "Empty"]


def run() -> Iterator[Line]:
    command = ["cargo", "test", "--quiet", "--release", "--workspace", "--test", "worlds", "many_worlds"]
    flags = ["--", "--ignored", "--nocapture"]
    output = subprocess.check_output(command + flags, cwd=Path(__file__).parents[1], text=True)
    wrong = []
    for line in output.splitlines():
        match line.split():
            case ["lists", lists, are_runs, worlds, exact, decided]:
                what = f"{LISTS[lists]}, {'runs' if are_runs == 'true' else 'blocks and watched trees'}"
                share = int(decided) / (2 * int(worlds))
                figure = f"{int(exact) / int(worlds):.0%} of {worlds} peaks exact, {share:.0%} of budgets decided"
                yield Line(what, figure, None if lists in WITHOUT_SIZES else share >= 0.9)
            case ["exception", name, count, *_]:
                yield Line(f"worlds that need the exception {name}", count)
            case ["wrong", *words]:
                wrong.append(" ".join(words))
    yield Line("bounds that are wrong, in 100,000 worlds", "; ".join(wrong[:5]) or "none", not wrong)
