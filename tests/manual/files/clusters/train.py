"""Stands for one rank of a training job. Each rank needs 1 GiB more than the one before."""

import os

import vramark
from simdriver.client import GiB, alloc, wait_sampled

rank, gpu = int(os.environ["RANK"]), int(os.environ["LOCAL_RANK"])
with vramark.measure("load"):
    alloc(6 * GiB, gpu)
    wait_sampled(calls=1000)
with vramark.measure("step"):
    alloc((4 + rank) * GiB, gpu)
    wait_sampled(calls=1000)
