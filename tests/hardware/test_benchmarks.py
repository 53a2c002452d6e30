"""Waiting for real asynchronous work, PyTorch's real counters, and ONNX Runtime's CUDA provider."""

import importlib.util
import sys
from pathlib import Path

import pytest

GiB = 1 << 30
with_torch = pytest.mark.parametrize("framework", ["torch"], indirect=True)


@with_torch
def test_both_clocks_agree_with_pytorchs_own_waiting(framework, record_property):
    """Both of `bench`'s clocks are within 10% of `torch.cuda.synchronize()`"""
    own, wall, events = framework.script("""
        import vramark
        x = torch.rand(8192, 8192, device="cuda")
        ways = [(lambda: (x @ x, torch.cuda.synchronize()), "wall"), (lambda: x @ x, "wall"), (lambda: x @ x, "cuda")]
        print(json.dumps([vramark.bench(call, runs=30, clock=clock).latency_seconds.median for call, clock in ways]))
    """)
    record_property("median_seconds", {"own": own, "wall": wall, "events": events})
    assert wall == pytest.approx(own, rel=0.1) and events == pytest.approx(own, rel=0.1)


@with_torch
def test_each_streamed_item_is_waited_for(framework, record_property):
    """The time between a generator's items is within 10% of one product's"""
    product, item = framework.script("""
        import vramark
        x = torch.rand(8192, 8192, device="cuda")
        whole = vramark.bench(lambda: x @ x, runs=30).latency_seconds
        streamed = vramark.bench(lambda: (x @ x for _ in range(7)), warmup=1, runs=5).next_item_seconds
        print(json.dumps([whole.median, streamed.median]))
    """)
    record_property("median_seconds", {"product": product, "item": item})
    assert item == pytest.approx(product, rel=0.1)


@with_torch
def test_pytorchs_counters_and_the_layers(framework, record_property):
    """A block and `memory()` give PyTorch's own counters"""
    allocated, kept, layers = framework.script("""
        import vramark
        with vramark.measure() as m: take(GiB)
        print(json.dumps([m.torch.allocated_peak_bytes, torch.cuda.max_memory_allocated(), vramark.memory().to_dict()]))
    """)
    record_property("layers", layers)
    assert allocated == kept == GiB and any(gpu["torch_reserved_bytes"] == GiB for gpu in layers["gpus"])


def test_a_leak_is_found(framework, record_property):
    """`bench` finds 32 MiB that each call keeps"""
    growth = framework.script("""
        import vramark
        kept = []
        print(json.dumps(vramark.bench(lambda: kept.append(take(32 * MiB)), warmup=2, runs=20).growth_per_call_bytes))
    """)
    record_property("growth_per_call_bytes", growth)
    assert growth == pytest.approx(32 << 20, rel=0.2)


@pytest.mark.parametrize("flags", [[], ["--io-binding"]], ids=["copies", "io-binding"])
def test_onnx_runtime_on_cuda(host, record_property, flags):
    """`bench` measures ResNet-50 on ONNX Runtime's CUDA provider"""
    host.need("onnx", "onnxruntime")
    model = Path(importlib.util.find_spec("onnx").origin).parent / "backend/test/data/light/light_resnet50.onnx"
    code, result = host.vramark("bench", model, "--device=cuda", "--python", sys.executable, *flags)
    record_property("row", {key: result["results"][0][key] for key in ["peak_bytes", "latency_seconds", "error"]})
    assert code == 0 and result["peak_bytes"] > 200 << 20
