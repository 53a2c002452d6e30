"""A loop that keeps every result on the GPU."""

from cuda.bindings.driver import cuMemAlloc, cuMemFree

from simdriver.client import MiB, context

context()
weights = [cuMemAlloc(32 * MiB) for _ in range(24)]
results = []


def infer() -> None:
    _, activations = cuMemAlloc(256 * MiB)
    results.append(cuMemAlloc(16 * MiB))
    cuMemFree(activations)


for _ in range(30):
    infer()
