"""Stands for somebody's server. It prints a line once it has its memory."""

from simdriver.client import GiB, alloc

alloc(9 * GiB)
print(flush=True)
input()
