"""Stands for a user's tests."""

from simdriver.client import GiB, alloc, free, wait_sampled


def hold(size):
    address = alloc(size)
    wait_sampled()
    free(address)


def test_short_prompt():
    hold(GiB)


def test_long_prompt():
    hold(3 * GiB)
