"""What measuring costs."""

import json
import sys
import time
from collections.abc import Iterator

from simdriver import GiB, MiB

from .peers import PEERS
from .tools import FREE, VRAMARK, Line, machine, median_seconds, output, peak_resident, python

SECONDS = 10


def driver_time() -> Iterator[Line]:
    busy = f"for gpu in range(8): churn(2 * GiB, gpu=gpu, seed=gpu)\ntime.sleep({SECONDS}); os._exit(0)"
    blocks = f"""
        import vramark
        end = time.time() + {SECONDS}
        while time.time() < end:
            with vramark.measure(): spike(GiB, 0.05, 3)
    """
    programs = {"vramark run": [VRAMARK, "run", "--", *python(busy)], "vramark.measure, 50 ms blocks": python(blocks)}
    programs |= {name: python(f"from bench.peers import follow; follow({name!r})\n{busy}") for name in PEERS}
    for name, program in programs.items():
        with machine(gpus=8) as driver:
            neighbour = driver.spawn()
            for gpu in range(8):
                neighbour.alloc(GiB, gpu)
            start = time.perf_counter()
            output(driver, program)
            calls, wall = driver.calls(), time.perf_counter() - start
        share = calls.seconds / wall
        met = share <= 0.05 if name == "vramark run" else None
        yield Line(f"time in the driver, 8 GPUs and 4.5 ms lists, {name}", f"{share:.1%}", met)


def free_driver() -> Iterator[Line]:
    with machine(**FREE) as driver:
        pynvml = [sys.executable, "-c", "import pynvml; pynvml.nvmlInit()"]
        ours, peer = median_seconds(driver, [VRAMARK, "run", "--", "true"], pynvml)
        figure = f"{ours * 1e3:.1f} ms / {peer * 1e3:.1f} ms = {ours / peer:.3f}"
        yield Line("`run -- true`, against Python starting pynvml", figure, ours <= peer / 10)

        block = """
            import statistics, timeit, vramark
            def empty():
                with vramark.measure(): pass
            print(statistics.median(timeit.repeat(empty, number=200, repeat=15)) / 200)
        """
        seconds = float(output(driver, python(block)))
        yield Line("an empty block", f"{seconds * 1e6:.0f} µs", seconds <= 200e-6)


def long_recording() -> Iterator[Line]:
    """Ten days of a real run's first 10 seconds, over and over."""
    with machine() as driver:
        short, long = driver.directory / "short.jsonl", driver.directory / "long.jsonl"
        output(driver, [VRAMARK, "run", "-o", str(short), "--", *python("churn(GiB, 1); time.sleep(10); os._exit(0)")])
        lines = short.read_text().splitlines(keepends=True)
        first, last = (
            next(n for n, line in enumerate(lines) if f'"type":"{kind}"' in line) for kind in ("start", "stop")
        )

        def template(line: str) -> tuple[str, int]:
            t = json.loads(line).get("t", 0)
            return line.replace(f'"t":{t}', '"t":%d') if t else line + "%.0s", t

        body, tail = [template(line) for line in lines[first + 1 : last]], [template(line) for line in lines[last:]]
        with long.open("w") as file:
            file.writelines(lines[: first + 1])
            for shift in range(0, 864_000 * 10**9, 10**10):
                file.writelines(text % (t + shift) for text, t in body)
            file.writelines(text % (t + shift) for text, t in tail)
        resident, seconds = peak_resident([VRAMARK, "report", str(long)])
        what = f"report on ten days' recording ({long.stat().st_size / MiB:.0f} MiB)"
    yield Line(what, f"{resident / MiB:.1f} MiB resident, {seconds:.1f} s", resident < 20 * MiB)


def run() -> Iterator[Line]:
    yield from driver_time()
    yield from free_driver()
    yield from long_recording()
