"""PyTorch's counters in blocks, benchmarks and `memory()`."""

import pytest

from simdriver import GiB

TORCH = """
        import torch
        take = lambda size, gpu=0: torch.empty(size, dtype=torch.uint8, device=gpu)
"""


def test_its_counters_are_read_and_never_reset(machine):
    machine().script(f"""{TORCH}
        vramark.reset_memory()
        with vramark.measure() as m:
            assert not torch.cuda.is_initialized()
            with vramark.measure("load"):
                scratch, weights = take(2 * GiB), take(GiB)
                del scratch
            with vramark.measure("infer") as infer: take(GiB)
        figures = lambda part: tuple(part.torch.to_dict().values())
        assert figures(m) == figures(m.gpus[0]) == figures(m.phases[0]) == (3 * GiB,) * 4
        assert figures(m.phases[1]) == figures(infer) == (GiB, 3 * GiB, 3 * GiB, 3 * GiB)
        assert m.peak_bytes == 3 * GiB + CONTEXT and "1.00 GiB to 3.00 GiB" in str(m)
        assert torch.cuda.max_memory_allocated() == 3 * GiB
        with vramark.measure() as m: take(4 * GiB); vramark.reset_memory()
        assert m.torch.allocated_peak_bytes == 5 * GiB and torch.cuda.max_memory_allocated() == GiB
    """)


def test_a_peak_that_only_its_counter_saw_breaks_a_budget(machine, allocator):
    machine().script(f"""{TORCH}
        def brief(budget):
            vramark.reset_memory()
            with vramark.measure(budget=budget, interval="1h") as m:
                with vramark.measure("spike", interval="1h"): take(2000 * MiB); torch.cuda.empty_cache()
            return m
        take(1)
        with pytest.raises(vramark.BudgetExceeded): brief("1GiB")
        with pytest.warns(vramark.BudgetWarning): brief("2GiB")
        m = brief("3GiB")
        for part in m, m.gpus[0], m.phases[0]:
            assert (part.peak_bytes, part.peak_at_most_bytes) == (2000 * MiB, 2000 * MiB + CONTEXT)
        assert m.budget.verdict == "pass" and [each.code for each in m.warnings] == ["brief_peak"]
    """)


@pytest.mark.parametrize("setting", ["backend:native", "expandable_segments:True"])
def test_so_does_one_below_an_earlier_peak(machine, setting):
    program = f"""{TORCH}
        def brief(budget):
            with vramark.measure(budget=budget, interval="1h") as m: take(2000 * MiB); torch.cuda.empty_cache()
            return m
        take(1); torch.cuda.empty_cache()
        with pytest.raises(vramark.BudgetExceeded), vramark.measure(budget="1GiB", interval="1h"):
            take(2000 * MiB); torch.cuda.empty_cache(); torch.cuda.reset_peak_memory_stats()
        take(3 * GiB); torch.cuda.empty_cache()
        with pytest.raises(vramark.BudgetExceeded): brief("1GiB")
        weights = take(600 * MiB)
        assert brief("4GiB").peak_at_most_bytes == 2600 * MiB + CONTEXT
    """
    machine().script(program, env={"PYTORCH_CUDA_ALLOC_CONF": setting})


def test_a_cache_that_grows_with_each_call_is_a_leak_too(machine):
    machine().script(f"""{TORCH}
        sizes = iter(range(20 * MiB, GiB, 2 * MiB))
        r = vramark.bench(lambda: take(next(sizes)), runs=50)
        assert r.growth_per_call_bytes > 20 * MiB and "leak" in [each.code for each in r.warnings]
    """)


def test_a_leak_inside_its_cache_is_found(machine, allocator):
    machine().script(f"""{TORCH}
        take(2 * GiB)
        kept = []
        r = vramark.bench(lambda: kept.append(take(8 * MiB)), runs=100)
        assert r.growth_per_call_bytes == 8 * MiB and "leak" in [each.code for each in r.warnings]
        assert r.growth_bytes == 0 and vramark.bench(lambda: take(8 * MiB), runs=100).growth_per_call_bytes == 0
    """)


def test_no_gpu_gets_a_context_from_being_measured(machine, allocator):
    here = machine(gpus=3)
    here.script(f"""{TORCH}
        torch.cuda.set_device(1)
        with vramark.measure(sync=True) as m:
            held = take(GiB, 1)
            vramark.reset_memory(); vramark.memory(); vramark.bench(lambda: held + 1, runs=3, clock="cuda")
        assert [gpu.torch and gpu.torch.allocated_peak_bytes for gpu in m.gpus] == [None, 2 * GiB, None]
    """)
    assert [any(here.driver.peaks(gpu).values()) for gpu in range(3)] == [False, True, False]


def test_memory_shows_the_layers(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(4 * GiB)
    result = here.script(f"""{TORCH}
        scratch, weights = take(2 * GiB), take(GiB)
        del scratch
        gpu = vramark.memory().gpus[0]
        assert (gpu.torch_allocated_bytes, gpu.torch_allocated_peak_bytes) == (GiB, 3 * GiB)
        assert (gpu.torch_reserved_bytes, gpu.process_bytes) == (3 * GiB, 3 * GiB + CONTEXT)
        print(vramark.memory())
    """)
    assert "cache 2.00 GiB context and the rest 300 MiB" in " ".join(result.out.split()) and "GPU 1" not in result.out


def test_both_clocks_time_a_product_on_the_second_gpu(machine):
    here = machine(gpus=2)
    (here.folder / "m.py").write_text(
        "import torch\n"
        "def f(device, _):\n"
        "    first, x = torch.ones(1, device=0), torch.ones(8192, 8192, device=device)\n"
        "    return lambda: (x @ x, first + 1)\n"
    )
    for clock in "wall", "cuda":
        flags = ["--device=cuda:1", f"--clock={clock}", "--warmup=1", "--runs=5", "--json=result.json"]
        [row] = here.vramark("bench", "m.py:f", *flags).summary["results"]
        # The simulated card does 50 TFLOP/s.
        assert row["latency_seconds"]["min"] > 2 * 8192**3 / 50e12 - 1e-4 and not row["notes"]


def test_data_loaders_fork_inside_a_block(machine):
    machine().script(f"""{TORCH}
        data = torch.utils.data.DataLoader(range(64), num_workers=2, batch_size=8, pin_memory=True)
        with vramark.measure() as m, vramark.Monitor(interval=0.01):
            assert [value for batch in data for value in batch.cuda().tolist()] == list(range(64))
        assert m.peak_bytes == torch.cuda.max_memory_reserved() + CONTEXT
    """)


def test_the_doctor_finds_that_both_frameworks_work(machine):
    checks = machine().vramark("doctor", "--json=result.json").summary["checks"]
    assert "cannot use a GPU" not in str(checks) and "PyTorch" in str(checks) and "ONNX Runtime" in str(checks)
