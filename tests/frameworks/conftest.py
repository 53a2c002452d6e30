"""Unmodified CUDA builds of PyTorch and ONNX Runtime, on the simulated runtime."""

import importlib.util

import pytest

ALLOCATORS = ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]


@pytest.fixture
def machine(machine):
    if not importlib.util.find_spec("torch"):
        pytest.skip("`make test-frameworks` runs these")
    return lambda **settings: machine(runtime=True, **settings)


@pytest.fixture(params=ALLOCATORS)
def allocator(request, monkeypatch):
    """Each of PyTorch's three."""
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", request.param)
