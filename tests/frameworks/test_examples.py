"""The examples, on a GPU and without one."""

import json
import sys

from simdriver import CONTEXT_BYTES, MiB
from support import ROOT

RESNET18 = f"{ROOT}/examples/resnet18.py"
#: ResNet-18 has 11,689,512 parameters.
WEIGHTS = 4 * 11_689_512


def test_resnet18_in_one_process(machine):
    here = machine()
    result = here.finish(here.start(sys.executable, RESNET18))
    rows = [line.split()[0] for line in result.out.splitlines()[1:3]]
    assert (result.code, rows) == (0, ["cpu", "cuda"]) and "torch 2." in result.out


def test_resnet18_on_the_cpu_against_the_gpu(machine):
    here = machine()
    result = here.vramark("bench", f"{RESNET18}:resnet18", "--batch=4", "--runs=5", "--json=result.json")
    cpu, gpu = result.summary["results"]
    assert (result.code, cpu["device"], gpu["device"], cpu["peak_bytes"]) == (0, "cpu", "cuda", 0)
    [truth] = here.driver.peaks().values()
    assert gpu["peak_bytes"] == truth == gpu["torch"]["reserved_peak_bytes"] + CONTEXT_BYTES
    assert gpu["torch"]["allocated_peak_bytes"] > WEIGHTS and gpu["growth_per_call_bytes"] == 0
    assert cpu["host_peak_bytes"] > 200 * MiB and gpu["speedup"] > 0


def test_the_pipeline_example(machine):
    for gpus in 1, 0:
        here = machine(gpus=gpus)
        result = here.finish(here.start(sys.executable, ROOT / "examples/pipeline.py"))
        assert result.code == 0 and result.err.count("vramark  ") == 1 and "load" in result.err
        assert ("The hungriest phase is infer" in result.out) == bool(gpus)


def test_a_pipeline_that_moves_its_parts_to_the_gpu_and_back(machine, allocator):
    here = machine()
    result = here.script("""
        import torch
        parts = {name: torch.nn.Linear(4096, width) for name, width in [("text", 8192), ("unet", 16384), ("vae", 2048)]}
        own = {}

        @vramark.measure(quiet=True)
        def generate():
            for name, part in parts.items():
                with vramark.measure(name), torch.no_grad():
                    part.cuda()(torch.rand(64, 4096, device="cuda"))
                    own[name] = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
                    part.cpu()
                vramark.reset_memory()

        generate()
        print(json.dumps([own, generate.last.to_dict()]))
    """)
    own, summary = json.loads(result.out)
    [truth] = here.driver.peaks().values()
    assert summary["peak_bytes"] == truth == own["unet"][1] + CONTEXT_BYTES
    for phase in summary["phases"]:
        allocated, reserved = own.pop(phase["name"])
        assert (phase["torch"]["allocated_peak_bytes"], phase["peak_bytes"]) == (allocated, reserved + CONTEXT_BYTES)
    assert not own


def test_the_training_example_leaks_when_told_to(machine):
    result = machine().run([sys.executable, ROOT / "examples/train.py", "--keep"], "--lines")
    [leak] = result.gpu["leaking_lines"]
    assert (leak["line"], leak["bytes"], leak["steps"]) == (20, 50 * 32 * MiB, 49)


def test_the_language_model_streams_on_both_devices(machine):
    here = machine()
    here.script("""
        import transformers
        config = transformers.GPT2Config(n_layer=1, n_head=2, n_embd=16, vocab_size=50)
        transformers.GPT2LMHeadModel(config).save_pretrained("small")
    """)
    flags = ["--param=model=small", "--param=tokens=5", "--batch=2", "--unit=tokens", "--warmup=0", "--runs=3"]
    result = here.vramark("bench", f"{ROOT}/examples/generate.py:generate", *flags, "--json=result.json")
    assert [(row["device"], row["streamed_items"]) for row in result.summary["results"]] == [("cpu", 15), ("cuda", 15)]
    assert result.code == 0 and "tokens/s" in result.out
