"""`make demo`: measures four programs, on the real GPU if there is one and otherwise on the simulated driver."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import simdriver
from simdriver import GiB, MiB

HERE = Path(__file__).parent


def heading(text: str) -> None:
    print(f"\n{'=' * 80}\n{text}\n{'=' * 80}", flush=True)


def has_real_gpu() -> bool:
    probe = [sys.executable, "-c", "from simdriver.client import context; context()"]
    return subprocess.run(probe, capture_output=True).returncode == 0


def size(count: int | None) -> str:
    return "unknown" if count is None else f"{count / GiB:.2f} GiB"


def spike_beside_a_neighbour(env: dict[str, str], result: Path) -> None:
    neighbour = simdriver.Worker(env)
    poller = subprocess.Popen([sys.executable, "poll.py"], cwd=HERE, env=env, stdout=subprocess.PIPE, text=True)
    try:
        neighbour.alloc(512 * MiB)
        neighbour.churn(256 * MiB)
        command = ["vramark", "run", "--json", str(result), "--", "python", "spike.py"]
        truth = subprocess.run(command, cwd=HERE, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    finally:
        neighbour.close()
        poller.kill()
    polled = max(map(int, poller.communicate()[0].split()), default=None)
    print(f"\n  The true peak               {size(int(truth)) if truth else '3.00 GiB, and the context'}")
    print(f"  vramark's answer            {size(json.loads(result.read_text())['peak_bytes'])}")
    print(f"  Polling once a second said  {size(polled)}  (the whole card, with the neighbour in it)")


def main() -> None:
    heading("1. ResNet-50 on ONNX Runtime, on this machine as it is")
    subprocess.run(["vramark", "run", "--", "python", "infer.py"], cwd=HERE, check=True)

    with tempfile.TemporaryDirectory() as folder:
        if has_real_gpu():
            env, where = dict(os.environ), "on the real GPU"
        else:
            simdriver.build()
            env, where = simdriver.Driver(folder).env, "on a SIMULATED driver (no GPU here)"
        heading(f"2. A 20 ms spike beside a busy neighbour, {where}")
        spike_beside_a_neighbour(env, Path(folder, "spike.json"))
        heading(f"3. What a program takes, and what it needs, {where}")
        subprocess.run(["vramark", "fit", "--", "python", "adaptive.py"], cwd=HERE, env=env, check=True)
        heading(f"4. Which lines hold the memory, and which one leaks, {where}")
        subprocess.run(["vramark", "run", "--lines", "--", "python", "hoard.py"], cwd=HERE, env=env, check=True)


if __name__ == "__main__":
    main()
