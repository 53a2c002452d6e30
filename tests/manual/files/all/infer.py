"""Stands for a user's model: 3 GiB of weights, and 2 GiB more for each of a batch, which is the last argument."""

import sys

from simdriver.client import GiB, alloc, free, wait_sampled

batch = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 1
alloc(3 * GiB)
wait_sampled(calls=200)
activations = alloc(batch * 2 * GiB)
wait_sampled(calls=100)
free(activations)
wait_sampled(calls=200)
