"""Tracing and limits under real frameworks."""

import pytest

MiB, GiB = 1 << 20, 1 << 30
with_torch = pytest.mark.parametrize("framework", ["torch"], indirect=True)


def test_an_allocation_freed_at_once_is_traced(framework, record_property):
    """`--trace` counts 1 GiB that is freed at once"""
    code, gpu = framework.run("take(GiB); give_back()", "--trace")
    record_property("traced", {key: gpu[key] for key in ["traced_peak_bytes", "overhead_bytes"]})
    assert (code, gpu["method"]) == (0, "traced") and GiB <= gpu["traced_peak_bytes"] < GiB + 128 * MiB


def test_a_limit_refuses(framework, record_property):
    """`--limit 2GiB` grants 256 MiB, and refuses 3 GiB with a finding"""
    code, gpu = framework.run("take(256 * MiB); take(3 * GiB)", "--limit=2G")
    record_property("out_of_memory", gpu["out_of_memory"])
    assert code == 1 and gpu["out_of_memory"]["sign"] == "limit" and gpu["traced_peak_bytes"] >= 256 * MiB


@with_torch
@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorchs_other_allocators(framework, monkeypatch, record_property, setting):
    """PyTorch's other allocators are traced and limited too"""
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", setting)
    test_an_allocation_freed_at_once_is_traced(framework, record_property)
    test_a_limit_refuses(framework, record_property)


@with_torch
@pytest.mark.parametrize("setting", ["backend:native", "backend:cudaMallocAsync"])
def test_a_graph_capture_survives(framework, monkeypatch, record_property, setting):
    """Neither tracing nor a `measure` inside it breaks a graph capture"""
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", setting)
    program = """
        import os, vramark
        x, graph = torch.ones(GiB // 4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), vramark.measure("capture"): y = x + 1
        graph.replay()
        # The simulator runs no kernel.
        assert y[0].item() == 2 or "SIMDRIVER" in os.environ
    """
    code, gpu = framework.run(program, "--trace")
    record_property("traced_peak_bytes", gpu["traced_peak_bytes"])
    assert code == 0 and gpu["traced_peak_bytes"] >= 2 * GiB


def test_eight_processes_that_start_together_share_a_limit(host, record_property):
    """Eight processes that start together all fit in room for eight, and stay within room for four"""

    def run(count, *flags):
        code, result = host.vramark("run", *flags, command=host.program("together", count))
        assert code == 0
        return {"granted": int(result["output"]), "peak": result["peak_bytes"], "limit": result["limit_bytes"]}

    one = run(1, "--trace")["peak"]
    roomy, tight = (run(8, f"--limit={(count * one + 128 * MiB) // MiB}MiB") for count in (8, 4))
    record_property("runs", {"one": one, "roomy": roomy, "tight": tight})
    assert roomy["granted"] == 8 and roomy["peak"] == pytest.approx(8 * one, abs=128 * MiB)
    assert tight["granted"] <= 4 and tight["peak"] <= tight["limit"]
