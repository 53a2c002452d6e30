"""A thread that Python does not know allocates: while the main thread waits at known lines, and then while it runs."""

import ctypes
import sys

helper = ctypes.CDLL(sys.argv[1])


def wait_for(size):
    assert helper.allocate_in_thread(size) == 0


def deep(depth):
    return deep(depth - 1) if depth else [bytearray(1 << 12) for _ in range(100)]


wait_for(1 << 20)
wait_for(2 << 20)
helper.start_churning()
while helper.churned() < 2000:
    exec(compile("deep(300)", "made-up", "exec"))
helper.stop_churning()
