"""Stands for a user's training loop, which keeps 32 MiB from each step."""

import time

import vramark
from simdriver.client import GiB, MiB, alloc

alloc(GiB)
for _ in range(50):
    with vramark.measure("step"):
        alloc(32 * MiB)
        time.sleep(0.05)
