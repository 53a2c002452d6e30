"""What many processes with blocks cost the driver under one run."""

from collections.abc import Iterator

from .tools import VRAMARK, Line, machine, output, python

SECONDS = 20


def run() -> Iterator[Line]:
    """The time is counted from when all have imported vramark, so it has their first blocks."""
    rank = f"""
        import vramark
        rank = int(os.environ["RANK"])
        context(rank % 8); print(flush=True); input()
        end = time.time() + {SECONDS}
        while time.time() < end:
            with vramark.measure("step"): spike((rank + 1) * 32 * MiB, 0.03, rank % 8); time.sleep(0.02)
    """
    launcher = f"""
        import subprocess
        from simdriver.state import State
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        environments = [dict(os.environ, RANK=str(rank), WORLD_SIZE="16") for rank in range(16)]
        ranks = [subprocess.Popen({python(rank)}, env=env, **pipes) for env in environments]
        for rank in ranks: rank.stdout.readline()
        driver = State(os.environ["SIMDRIVER"])
        start, before = time.perf_counter(), driver.calls().seconds
        for rank in ranks: print(file=rank.stdin, flush=True)
        assert not any([rank.wait() for rank in ranks])
        print((driver.calls().seconds - before) / (time.perf_counter() - start))
    """
    with machine(gpus=8) as driver:
        share = float(output(driver, [VRAMARK, "run", "--", *python(launcher)]))
    yield Line("time in the driver, 8 GPUs, one run and 16 ranks with 50 ms blocks", f"{share:.1%}", share <= 0.05)
