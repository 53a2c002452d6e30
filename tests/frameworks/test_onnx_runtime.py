"""ONNX Runtime's CUDA provider."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from simdriver import CONTEXT_BYTES, MiB, libraries
from support import ROOT

RESNET50 = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def bench(here, *flags, **options):
    result = here.vramark("bench", RESNET50, "--runs=20", "--json=result.json", *flags, **options)
    return result.code, result.summary["results"][0]


def without(here, library):
    """An environment in which one of NVIDIA's libraries is not installed."""
    folder = shutil.copytree(libraries.folder("runtime"), here.folder / "runtime", symlinks=True)
    (folder / library).unlink()
    return {
        "LD_LIBRARY_PATH": here.driver.env["LD_LIBRARY_PATH"].replace(str(libraries.folder("runtime")), str(folder))
    }


@pytest.mark.parametrize("flags", [[], ["--trace"], ["--io-binding"]])
def test_the_memory_and_latency_of_a_model(machine, flags):
    here = machine(gpus=2, module_bytes=50 * MiB)
    code, row = bench(here, "--device=cuda:1", *flags)
    [truth] = here.driver.peaks(1).values()
    assert (code, row["runs"], row["gpus"][1]["peak_bytes"]) == (0, 20, truth)
    assert truth > CONTEXT_BYTES + 50 * MiB + 4 * 25_000_000
    # Each of its 53 convolutions is a kernel of 2 µs.
    assert row["latency_seconds"]["min"] > 53 * 2e-6 and row["growth_per_call_bytes"] == 0


def test_the_example_runs_on_the_gpu(machine):
    here = machine()
    result = here.finish(here.start(sys.executable, ROOT / "examples/onnx_session.py", RESNET50))
    assert result.code == 0 and "CUDAExecutionProvider" in result.out


@pytest.mark.parametrize(
    ("flag", "exit_code", "code", "reason"),
    [
        ("--provider-option=gpu_mem_limitt=5", 125, "bad_input", '(Unknown provider option: "gpu_mem_limitt")'),
        ("--provider-option=cudnn_conv_algo_search=FAST", 125, "bad_input", "to value: FAST)"),
        ("--provider-option=gpu_mem_limit=50000000", 121, "out_of_memory", "smaller than requested bytes"),
        ("--provider-option=gpu_mem_limit=110000000", 121, "out_of_memory", "smaller than requested bytes"),
        ("--provider-option=device_id=5", 123, "cpu_fallback", "Invalid device ID: 5"),
        ("--limit=100M", 121, "out_of_memory", "(CUDA failure 2: out of memory)"),
        ("--limit=350M", 121, "out_of_memory", "Failed to allocate memory"),
    ],
)
def test_its_reasons_come_whole_and_rightly_named(machine, flag, exit_code, code, reason):
    exited, row = bench(machine(), "--device=cuda", flag)
    assert (exited, row["error"]["code"]) == (exit_code, code)
    assert reason in row["error"]["message"] and "onnxruntime_src" not in row["error"]["message"]


@pytest.mark.parametrize("library", ["libcudnn.so.9", "libcublasLt.so.13"])
def test_a_missing_library_is_named(machine, library):
    here = machine()
    env = without(here, library)
    code, row = bench(here, "--device=cuda", env=env)
    assert (code, row["error"]["code"]) == (123, "cpu_fallback")
    assert library.partition(".")[0] in row["error"]["message"] and "pip install" in row["error"]["message"]
    assert "[cuda,cudnn]" in here.vramark("doctor", env=env).out


#: Two products in whole numbers, which CUDA does not take, after nodes that work on a shape.
QUANTISED = """<ir_version: 8, opset_import: ["": 17]> m (float[batch, 64] x) => (float[batch, 64] y) {
    shape = Shape(x) first = Constant<value = int64[1] {0}>() rest = Constant<value = int64[1] {-1}>()
    rows = Gather(shape, first) wanted = Concat<axis = 0>(rows, rest) flat = Reshape(x, wanted)
    %s
}"""
PRODUCTS = """q, scale, zero = DynamicQuantizeLinear(flat) a = MatMulInteger(q, v, zero) b = MatMulInteger(q, w, zero)
    sum = Add(a, b) y = Cast<to = 1>(sum)"""


@pytest.mark.parametrize("flags", [[], ["--io-binding"]])
def test_nodes_on_the_cpu_are_counted_but_not_those_for_shapes(machine, flags):
    here = machine()
    for name, body in [("int8.onnx", PRODUCTS), ("fp32.onnx", "y = Relu(flat)")]:
        model = onnx.parser.parse_model(QUANTISED % body)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(np.full((64, 64), value, "int8"), key) for value, key in enumerate("vw", 1)
        )
        onnx.save(model, here.folder / name)
    result = here.vramark("bench", "int8.onnx", "fp32.onnx", "--runs=2", "--json=result.json", *flags)
    found = [
        [each["message"] for each in row["warnings"] if each["code"] == "partial_cpu_fallback"]
        for row in result.summary["results"]
    ]
    [], [message], [], [] = found
    assert result.code == 0 and "3 of its nodes" in message and "2 MatMulInteger, 1 DynamicQuantizeLinear" in message
    assert not list(here.folder.glob("*profile*"))
