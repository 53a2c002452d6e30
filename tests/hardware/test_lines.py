"""`--lines` under real frameworks, whose calls reach the tracer through NVIDIA's own runtime."""

import pytest

MiB, GiB = 1 << 20, 1 << 30


def test_a_known_size_has_its_line(framework, record_property):
    """`--lines` gives 1 GiB to the function that took it"""
    code, gpu = framework.run("held = take(GiB)", "--lines")
    record_property("lines", gpu["lines"][:3])
    largest = gpu["lines"][0]
    assert code == 0 and largest["function"] in ("take", "__init__") and GiB <= largest["bytes"] < GiB + 128 * MiB


@pytest.mark.parametrize("setting", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorch_is_seen_tensor_by_tensor(host, monkeypatch, record_property, setting):
    """`--lines` has PyTorch's own peak and at most 128 MiB beside it, the backward pass, and the line that leaks"""
    host.need("torch")
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", setting)
    code, result = host.vramark("run", "--lines", command=host.program("leaking"))
    gpu = max(result["gpus"], key=lambda gpu: gpu["peak_bytes"] or 0)
    allocated = int(result["output"])
    record_property("max_memory_allocated", allocated)
    record_property("found", {key: gpu[key] for key in ["live_peak_bytes", "cache_bytes", "lines", "leaking_lines"]})
    assert (code, gpu["lines_view"]) == (0, "tensors") and 0 <= gpu["live_peak_bytes"] - allocated <= 128 * MiB
    assert {line["line"] for line in gpu["lines"] if line["borrowed_bytes"]} == {9}
    assert [line["line"] for line in gpu["leaking_lines"]] == [10]
