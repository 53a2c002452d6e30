"""N processes make a context and take 256 MiB at the same moment, and hold it until all have tried."""

import json
import multiprocessing
import sys

import card


def work(barrier, granted):
    barrier.wait()
    try:
        card.make_context()
        held = card.Allocation(256 * card.MiB)
    except MemoryError:
        held = None
    granted.put(held is not None)
    barrier.wait()


count, processes = int(sys.argv[1]), multiprocessing.get_context("fork")
barrier, granted = processes.Barrier(count, timeout=60), processes.SimpleQueue()
workers = [processes.Process(target=work, args=(barrier, granted)) for _ in range(count)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
assert not any(worker.exitcode for worker in workers)
print(json.dumps(sum(granted.get() for _ in workers)))
