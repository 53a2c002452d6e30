"""`--lines` on PyTorch's tensors, against its own counters and snapshot, and on ONNX Runtime."""

import json
import sys
import textwrap

import pytest

from simdriver import CONTEXT_BYTES, MiB

MODEL = """\
import json, os, sys, torch
from torch import nn
def build(layers=2):
    blocks = [nn.TransformerEncoderLayer(512, 4, batch_first=True) for _ in range(layers)]
    return nn.Sequential(*blocks).cuda()
def leave(*figures):
    # Autograd's own thread can abort a program that exits straight after a backward pass.
    print(json.dumps(figures), flush=True)
    os._exit(0)
"""
TRAINING = """
    from simdriver.client import alloc
    alloc(5 << 20)
    model = build()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(12):
        loss = model(torch.randn(8, 64, 512, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    leave(torch.cuda.max_memory_allocated())
"""


def run(here, code, *flags, **options):
    (here.folder / "train.py").write_text(MODEL + textwrap.dedent(code))
    return here.run([sys.executable, "train.py"], "--lines", *flags, **options)


def text_of(here, line):
    return (here.folder / "train.py").read_text().splitlines()[line["line"] - 1].strip()


def test_the_live_peak_is_pytorchs_counter_and_what_lies_outside_it(machine, allocator):
    result = run(machine(), TRAINING)
    gpu, [allocated] = result.gpu, json.loads(result.out)
    assert (gpu["live_peak_bytes"], gpu["lines_view"], result.warnings) == (allocated + 5 * MiB, "tensors", set())
    assert sum(line["bytes"] for line in gpu["lines"]) + gpu["cache_bytes"] + CONTEXT_BYTES == gpu["peak_bytes"]
    assert "driver's view" not in result.err


def test_the_lines_are_those_of_its_snapshot_and_the_backward_pass_has_some_too(machine):
    program = """
        torch.cuda.memory._record_memory_history(stacks="python")
        model, x = build(), torch.randn(1, 8, 512, device="cuda")
        first, second = model[0](x), model[1](x)
        gradient = torch.ones_like(first)
        first.backward(gradient)
        second.backward(gradient)
        alive, peak = {}, {}
        for event in torch.cuda.memory._snapshot()["device_traces"][0]:
            if event["action"] == "alloc":
                lines = [frame["line"] for frame in event["frames"] if frame["filename"] == __file__]
                alive[event["addr"]] = lines[0] if lines else 0, -(-event["size"] // 512) * 512
                peak = max(peak, dict(alive), key=lambda all: sum(size for _, size in all.values()))
            elif event["action"] == "free_requested":
                del alive[event["addr"]]
        leave(*peak.values())
    """
    here = machine()
    # Expandable segments round a request up to 512 bytes and no further, so the snapshot's sizes are enough.
    result = run(here, program, env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    expected, found = {}, {}
    for line, size in json.loads(result.out):
        expected[line] = expected.get(line, 0) + size
    for line in result.gpu["lines"]:
        found[line["line"]] = found.get(line["line"], 0) + line["bytes"] - line["borrowed_bytes"]
        found[0] = found.get(0, 0) + line["borrowed_bytes"]
    assert {line: size for line, size in found.items() if size} == expected and len(expected) >= 4
    borrowed = {text_of(here, line): line["borrowed_bytes"] for line in result.gpu["lines"] if line["borrowed_bytes"]}
    # Each layer's gradients are 12 MiB.
    assert borrowed.keys() == {"first.backward(gradient)", "second.backward(gradient)"}
    assert min(borrowed.values()) > 12 * MiB


def test_outputs_that_are_kept_are_named_as_the_leak(machine, allocator):
    program = """
        model, outputs = nn.Linear(1024, 1024).cuda(), []
        while True:
            y = model(torch.randn(4096, 1024, device="cuda"))
            outputs.append(y.detach().clone())
    """
    here = machine()
    result = run(here, program, "--limit=1G")
    [leak], most = result.gpu["leaking_lines"], result.gpu["out_of_memory"]["lines"][0]
    assert text_of(here, leak) == text_of(here, most) == "outputs.append(y.detach().clone())"
    [finding] = [each["message"] for each in result.summary["warnings"] if each["code"] == "out_of_memory"]
    assert finding.endswith(f"Fix the likely leak at train.py:{leak['line']} first.")


@pytest.mark.parametrize("program", ["build(100)", "build(30)(torch.randn(64, 128, 512, device='cuda'))"])
def test_a_model_or_a_batch_that_is_too_large_is_no_leak(machine, program):
    result = run(machine(), program, "--limit=1400M" if "100" in program else "--limit=4G")
    assert result.warnings == {"out_of_memory"} and result.gpu["out_of_memory"]["lines"][0]["allocations"] > 20


def test_nor_is_an_optimizers_first_step_or_one_backward_pass(machine):
    program = """
        model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(30))).cuda()
        loss = model(torch.ones(1, 1024, device="cuda")).sum()
        for weights, gradient in zip(model.parameters(), torch.autograd.grad(loss, list(model.parameters()))):
            weights.grad = gradient
        torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=0.1, foreach=False).step()
        leave()
    """
    assert run(machine(), program).warnings == set()


def test_a_refusal_under_a_memory_fraction_is_a_finding_with_lines(machine):
    program = """
        torch.cuda.set_per_process_memory_fraction(0.1)
        weights = torch.empty(1 << 20, device="cuda")
        torch.empty(1 << 30, device="cuda")
    """
    found = run(machine(), program).gpu["out_of_memory"]
    assert (found["refused_bytes"], [line["bytes"] for line in found["lines"]]) == (4096 * MiB, [4 * MiB])


def test_a_line_that_makes_the_peak_beside_an_idle_cache_is_named(machine):
    program = "torch.empty(1 << 28, device='cuda')\nfrom simdriver.client import alloc\nalloc(900 << 20)"
    result = run(machine(), program)
    assert result.warnings == {"peak_beside_cache"} and "held 900 MiB beside" in " ".join(result.err.split())


def test_the_profiler_keeps_its_memory_events(machine):
    program = """
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
            kept = torch.empty(1 << 20, device="cuda"), torch.empty(1 << 10)
        events = profile.key_averages()
        leave(sum(it.self_device_memory_usage for it in events), sum(it.self_cpu_memory_usage for it in events))
    """
    result = run(machine(), program)
    assert json.loads(result.out) == [4 * MiB, 4096] and result.gpu["live_peak_bytes"] == 4 * MiB


def test_without_reports_of_tensors_the_lines_are_said_to_be_the_drivers_view(machine):
    result = run(machine(), "x = torch.empty(1 << 20, device='cuda')", env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    assert (result.gpu["lines_view"], result.gpu["live_peak_bytes"]) == ("driver", 4 * MiB)
    assert result.warnings == {"tensors_unseen"}


def test_onnx_runtime_and_pytorch_on_two_gpus_stand_in_one_list(machine):
    program = """
        import onnx, onnxruntime
        x, y = torch.empty(1 << 10, device="cuda:0"), torch.empty(1 << 20, device="cuda:1")
        path = os.path.dirname(onnx.__file__) + "/backend/test/data/light/light_squeezenet.onnx"
        session = onnxruntime.InferenceSession(path, providers=["CUDAExecutionProvider"])
    """
    here = machine(gpus=2)
    first, second = run(here, program).summary["gpus"]
    assert [text_of(here, line)[:4] for line in first["lines"]] == ["sess", "x, y"]
    assert (first["lines"][1]["bytes"], second["live_peak_bytes"]) == (4096, 4 * MiB)
    assert first["cache_bytes"] == 2 * MiB - 4096
