"""What a run costs the host while the program holds its memory."""

import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence

import psutil

from simdriver import Driver, MiB

from .tools import FREE, VRAMARK, Line, machine, python

SECONDS = 10
TIMER_LOOP = """
fn main() {
    let mut next = std::time::Instant::now();
    loop {
        next += std::time::Duration::from_millis(1);
        std::thread::sleep(next.saturating_duration_since(std::time::Instant::now()));
    }
}
"""


def cpu_and_resident(driver: Driver, command: Sequence[str]) -> tuple[float, int]:
    """The process's own share of one core, and its most resident memory."""
    with subprocess.Popen(command, env=driver.env, stderr=subprocess.DEVNULL) as process:
        time.sleep(SECONDS)
        threads = psutil.Process(process.pid).threads()
        busy = sum(int(open(f"/proc/{thread.id}/schedstat").read().split()[0]) for thread in threads)  # noqa: SIM115
        with open(f"/proc/{process.pid}/status") as status:
            resident = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))
        process.terminate()
    return busy / 1e9 / SECONDS, resident


def run() -> Iterator[Line]:
    """What a wake-up costs drifts with the machine, so each figure is the median of three turns."""
    with machine(**FREE) as driver:
        timer = str(driver.directory / "timer")
        subprocess.run(["rustc", "-O", "-o", timer, "-"], input=TIMER_LOOP, text=True, check=True)
        program = python("alloc(GiB); time.sleep(99)")
        commands = [[timer], [VRAMARK, "run", "--", *program], [VRAMARK, "run", "--trace", "--", *program]]
        turns = [[cpu_and_resident(driver, command) for command in commands] for _ in range(3)]
    floor, ours, traced = (statistics.median(cpu for cpu, _ in column) for column in zip(*turns, strict=True))
    yield Line(
        "CPU, against a bare 1 ms timer loop", f"{ours:.2%} / {floor:.2%} = {ours / floor:.2f}", ours <= 1.5 * floor
    )
    yield Line("the same under --trace", f"{traced:.2%} / {floor:.2%} = {traced / floor:.2f}")
    resident = max(resident for _, (_, resident), _ in turns)
    yield Line("resident memory of run", f"{resident / MiB:.1f} MiB", resident < 20 * MiB)
