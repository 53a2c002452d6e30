"""`--trace`, `--limit` and `fit` on PyTorch's training steps."""

import sys

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB

KERNELS = 150 * MiB
TRAIN = """
import sys, torch
from torch import nn
# Autograd's own thread can abort a program that exits straight after a backward pass.
torch.autograd.set_multithreading_enabled(False)
model = nn.Sequential(
    nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.AdaptiveAvgPool2d(8), nn.Flatten(2),
    nn.TransformerEncoderLayer(64, 4, batch_first=True), nn.Flatten(), nn.Linear(4096, 10),
).cuda()
batch = int(sys.argv[1])
for step in range(2):
    images, labels = torch.rand(batch, 3, 224, 224).cuda(), torch.randint(10, (batch,)).cuda()
    nn.functional.cross_entropy(model(images), labels).backward()
    with torch.no_grad():
        for weights in model.parameters():
            weights -= 0.1 * weights.grad
    model.zero_grad()
print(torch.cuda.max_memory_reserved())
"""


def train(batch):
    return [sys.executable, "-c", TRAIN, str(batch)]


def test_the_traced_peak_is_pytorchs_own_counter(machine, allocator):
    here = machine(module_bytes=KERNELS)
    result = here.run(train(32), "--trace")
    assert (result.code, result.warnings, result.gpu["traced_peak_bytes"]) == (0, set(), int(result.out))
    assert [result.gpu["peak_bytes"]] == list(here.driver.peaks().values())
    assert result.gpu["overhead_bytes"] == CONTEXT_BYTES + KERNELS


def test_a_limit_raises_pytorchs_error_and_gives_a_finding(machine, allocator):
    here = machine()
    result = here.run(train(32), "--limit=1G")
    assert (result.code, result.gpu["out_of_memory"]["sign"]) == (1, "limit") and "OutOfMemoryError" in result.err
    assert result.gpu["peak_bytes"] == max(here.driver.peaks().values()) <= GiB


@pytest.mark.parametrize(
    ("size", "flags", "sign"), [(3 * GiB, "--limit=2G", "limit"), (30 * GiB, "--trace", "refusal")]
)
def test_so_does_a_request_for_more_than_the_whole_card(machine, size, flags, sign):
    program = f"import torch; held = torch.ones(1).cuda(); torch.empty({size}, dtype=torch.uint8, device=0)"
    result = machine().run(program, flags, env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    found = result.gpu["out_of_memory"]
    assert (found["sign"], found["held_bytes"], found["refused_bytes"]) == (sign, CONTEXT_BYTES + 2 * MiB, None)


def test_another_failure_is_no_finding(machine, allocator):
    result = machine().run("import torch; torch.ones(9).cuda(); torch.cuda.mem_get_info(); 1 / 0", "--limit=2G")
    assert (result.code, result.warnings) == (1, set())


def test_graphs_on_two_gpus(machine, allocator):
    here = machine(gpus=2)
    program = """
        import torch, vramark
        kept = []
        for gpu in 0, 1:
            with torch.cuda.device(gpu):
                x, graph = torch.ones(64 * MiB * (1 + gpu), device="cuda"), torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=torch.cuda.Stream()), vramark.measure("capture"):
                    y = x + 1
                graph.replay()
                kept += [x, y, graph]
    """
    result = here.run(program, "--limit=2G")
    assert result.code == 0, result.err
    for gpu, found in enumerate(result.summary["gpus"]):
        assert [found["peak_bytes"]] == list(here.driver.peaks(gpu).values())
        assert found["traced_peak_bytes"] >= 512 * MiB * (1 + gpu)


def runs_on_a_card_of(machine, size, command):
    """Without vramark: a neighbour takes the rest of the card."""
    here = machine(module_bytes=KERNELS)
    here.driver.add_hidden(24 * GiB - 432 * MiB - size)
    return here.finish(here.start(*command)).code == 0


def test_fit_finds_the_smallest_card(machine):
    result = machine(module_bytes=KERNELS).vramark("fit", "--json=result.json", "--", *train(16))
    needs = result.summary["limit_bytes"]
    assert (result.code, result.warnings) == (0, set())
    assert [runs_on_a_card_of(machine, size, train(16)) for size in (needs - 64 * MiB, needs)] == [False, True]


def test_fit_finds_the_largest_batch(machine):
    flags = ["--limit=2G", "--param=batch=16..47", "--json=result.json"]
    result = machine(module_bytes=KERNELS).vramark("fit", *flags, "--", *train("{batch}"))
    batch = result.summary["value"]
    assert [runs_on_a_card_of(machine, 2 * GiB, train(size)) for size in (batch, batch + 1)] == [True, False]


STEPS = """
import torch, vramark
weights, kept = torch.ones(1 << 28, device="cuda"), []
torch.empty(1 << 28, device="cuda")
for _ in range(20):
    with vramark.measure("step"):
        kept.append(torch.ones(1 << 19, device="cuda"))
        del kept[{}:]
"""


def test_a_leak_inside_the_cache_shows_in_its_phase(machine, allocator):
    phase = machine().run(STEPS.format(20)).gpu["leak"]["phase"]
    assert (phase["name"], phase["bytes_per_call"], phase["in_tensors"]) == ("step", 2 * MiB, True)
    assert machine().run(STEPS.format(2)).warnings == set()


def test_a_smaller_batch_after_an_error_is_not_blamed_for_another_failure(machine, allocator):
    program = """
        import torch
        try: torch.empty(3 << 30, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError: batch = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
        raise ValueError
    """
    result = machine().run(program, "--limit=2G")
    assert (result.code, result.warnings) == (1, set())
