"""Stands for a user's model, whose batch needs 2 GiB beside 3 GiB of weights."""

import sys

import vramark
from simdriver.client import CudaError, GiB, alloc

try:
    with vramark.measure("load"):
        alloc(3 * GiB)
    with vramark.measure("predict"):
        alloc(2 * GiB)
except CudaError:
    sys.exit("CUDA out of memory.")
