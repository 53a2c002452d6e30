"""Times a launch-bound and a compute-bound loop. With `poll`, a thread reads NVML meanwhile, as scripts do."""

import json
import sys
import threading
import time

import torch

small, large = torch.ones(1, device="cuda"), torch.rand(4096, 4096, device="cuda")
polls = []


def launch_bound():
    for _ in range(20_000):
        small.add_(1)


def compute_bound():
    for _ in range(40):
        large @ large


def seconds(loop):
    began = time.perf_counter()
    loop()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def poll():
    import readings

    while not finished.wait(0.001):
        polls.append((readings.used(), readings.listed()))


finished, poller = threading.Event(), threading.Thread(target=poll)
if "poll" in sys.argv:
    poller.start()
# The first of each warms up.
times = {loop.__name__: [seconds(loop) for _ in range(10)][1:] for loop in (launch_bound, compute_bound)}
finished.set()
print(json.dumps({"seconds": times, "polls": len(polls)}))
