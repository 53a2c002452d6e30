"""Stands for a user's model: 3 GiB of weights, 256 MiB for each of a batch, and a cache that it can empty."""

import argparse
import contextlib
import sys

from simdriver.client import CudaError, GiB, MiB, alloc, free

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=8)
activation_bytes = parser.parse_args().batch * 256 * MiB

try:
    alloc(3 * GiB)
    cached = alloc(1536 * MiB)
    with contextlib.suppress(CudaError):
        alloc(activation_bytes)
        sys.exit()
    free(cached)
    alloc(activation_bytes)
except CudaError:
    sys.exit("CUDA out of memory.")
