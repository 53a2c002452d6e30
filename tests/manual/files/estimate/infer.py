"""Stands for a user's model, and starts faster than PyTorch: 3 GiB of weights, and 256 MiB for each of a batch."""

import sys

from simdriver.client import GiB, MiB, alloc

alloc(3 * GiB)
alloc(int(sys.argv[-1]) * 256 * MiB)
