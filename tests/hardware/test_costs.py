"""What the driver and measuring cost. The times are recorded and not judged: `make bench` has the targets."""

import json
import statistics
import subprocess
import sys
import time


def test_what_nvmls_calls_cost(host, record_property):
    """NVML answers the sampler's calls; each is timed"""
    costs = host.answer(host.program("call_costs"))
    record_property("costs", costs)
    assert [costs["calls"][name]["code"] for name in ["MemoryInfo", "ComputeRunningProcesses_v3"]] == [0, 0]


def test_how_soon_vramark_starts(host, record_property):
    """vramark starts and reads the GPU; that is timed beside pynvml"""
    commands = {
        "vramark": [host.command],
        "vramark run -- true": [host.command, "run", "--", "true"],
        "python": [sys.executable, "-c", ""],
        "python with a block": [sys.executable, "-c", "import vramark\nwith vramark.measure(): pass"],
        "python with pynvml": [sys.executable, "-c", "import pynvml; pynvml.nvmlInit()"],
    }
    seconds = {name: [] for name in commands}
    record_property("seconds", seconds)
    for name, command in 3 * list(commands.items()):
        began = time.perf_counter()
        assert subprocess.call(command, stdout=subprocess.DEVNULL) == 0
        seconds[name].append(time.perf_counter() - began)


def test_how_soon_memory_shows_and_leaves(host, record_property):
    """The card's figure follows an allocation, a free and a kill within 3 s; each delay is timed"""
    delays = host.answer(host.program("delays"))
    record_property("seconds", delays)
    assert all(seconds is not None for trial in delays["card"] for seconds in trial.values())


def test_how_much_loops_slow_down(host, record_property):
    """A launch-bound and a compute-bound loop are measured; their slowdown is timed beside a pynvml thread"""
    host.need("torch")

    def measured(*flags):
        code, result = host.vramark("run", "--require-gpu", *flags, command=host.program("loops"))
        assert code == 0
        return json.loads(result["output"]) | {"sampling": result["sampling"]}

    # The second plain run shows the noise.
    runs = {"plain": host.answer(host.program("loops")), "run": measured(), "trace": measured("--trace")}
    runs |= {"pynvml": host.answer(host.program("loops", "poll")), "plain again": host.answer(host.program("loops"))}
    record_property("runs", runs)
    for loop, plain in runs["plain"]["seconds"].items():
        ratios = {way: statistics.median(run["seconds"][loop]) / statistics.median(plain) for way, run in runs.items()}
        record_property(f"{loop}_slowdown", ratios)
    assert runs["pynvml"]["polls"] and runs["run"]["sampling"]["samples"]
