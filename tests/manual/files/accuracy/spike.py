"""Holds 1,000 MiB, then 4,000 for a moment, and then 1,500: the figures of the page's worked example."""

import time

from simdriver import CONTEXT_BYTES
from simdriver.client import MiB, alloc, free, wait_sampled

alloc(1000 * MiB - CONTEXT_BYTES)
wait_sampled(calls=200)
spike = alloc(3000 * MiB)
# Long enough for a sample to see it, and over before the page's slow process list has answered.
wait_sampled(listed=False, calls=1)
time.sleep(0.005)
free(spike)
alloc(500 * MiB)
wait_sampled(calls=200)
