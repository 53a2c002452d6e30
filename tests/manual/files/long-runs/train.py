"""Stands for a long training run: enough steps for its recording to be thinned, after one brief peak."""

import vramark
from simdriver.client import GiB, alloc, free, wait_sampled

alloc(6 * GiB)
with vramark.measure("compile"):
    workspace = alloc(3 * GiB)
    wait_sampled()
    free(workspace)
wait_sampled(calls=200)
for _ in range(50_000):
    with vramark.measure("step"):
        pass
