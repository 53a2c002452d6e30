"""`vramark bench`, with real ONNX Runtime and with functions on the simulated driver."""

import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import VRAMARK, until

MODELS = """
import os, time
from simdriver.client import *
def fine(device, batch):
    print("chatter", flush=True)
    if device == "cpu": return lambda: time.sleep(0.01)
    alloc(batch * GiB)
    return lambda: work(0.002)
def crashes(device, batch): return lambda: batch == 1 and os.abort()
def raises(device, batch): return lambda: 1 / 0
def ignores(device, batch): return lambda: None
def forgets(device, batch): pass
def endless(device, batch):
    calls = []
    return lambda: (calls.append(1), len(calls) == 20 and open("going", "w").close(), time.sleep(0.01))
"""


@pytest.fixture
def here(machine):
    made = machine()
    (made.folder / "models.py").write_text(MODELS)
    return made


def bench(here, *arguments, **options):
    result = here.vramark("bench", "--runs", "5", "--json", "result.json", *arguments, **options)
    assert "Traceback" not in result.out + result.err
    return result, (result.summary or {}).get("results"), " ".join((result.out + result.err).split())


def save(here, name, nodes, inputs, initializers=(), **options):
    inputs = [helper.make_tensor_value_info(*each) for each in inputs]
    graph = helper.make_graph(nodes, "g", inputs, [helper.make_empty_tensor_value_info("y")], initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, here.folder / name, **options)


def save_text_model(here, **options):
    tables = [
        numpy_helper.from_array(np.ones((rows, 64), "float32"), name) for name, rows in [("words", 200), ("kinds", 1)]
    ]
    nodes = [
        helper.make_node("Gather", ["words", "input_ids"], ["a"]),
        helper.make_node("Gather", ["kinds", "token_type_ids"], ["b"]),
    ]
    inputs = [(name, TensorProto.INT64, ["batch", "sequence"]) for name in ("input_ids", "token_type_ids")]
    save(here, "text.onnx", [*nodes, helper.make_node("Add", ["a", "b"], ["y"])], inputs, tables, **options)


def test_each_row_has_a_fresh_process(here):
    here.driver.spawn().alloc(GiB)
    result, rows, text = bench(here, "models.py:fine", "--batch", "4,1", "--budget", "5G")
    assert [(row["device"], row["batch"], row["peak_bytes"]) for row in rows] == [
        ("cpu", 4, 0), ("cpu", 1, 0), ("cuda", 4, 4 * GiB + CONTEXT_BYTES), ("cuda", 1, GiB + CONTEXT_BYTES)
    ]  # fmt: skip
    assert result.code == 0 and result.summary["peak_bytes"] == 4 * GiB + CONTEXT_BYTES and "chatter" not in text
    assert all(len(row["times"]) == 5 and row["load_seconds"] > 0 and row["host_peak_bytes"] > MiB for row in rows)
    assert rows[2]["latency_seconds"]["min"] >= 0.002 and rows[2]["speedup"] > 1
    assert bench(here, "models.py:fine", "--device", "cuda", "--budget", "1G", "--clock", "cuda")[0].code == 121


def test_failed_rows_are_shown_and_the_others_go_on(here):
    result, rows, text = bench(here, "models.py:crashes", "models.py:raises", "--device", "cpu", "--batch", "1,2")
    assert [row["error"] and row["error"]["code"] for row in rows] == ["crashed", None, "crashed", "crashed"]
    assert result.code == 125 and "signal 6" in text and text.count("ZeroDivisionError") == 1 and "models.py:" in text
    result, rows, _ = bench(here, "models.py:fine", "--device", "cuda", "--batch", "32,1")
    assert (result.code, rows[0]["error"]["code"], rows[0]["latency_seconds"], rows[1]["runs"]) == (
        121,
        "out_of_memory",
        None,
        5,
    )


def test_a_silent_fall_back_is_an_error_only_where_cuda_was_asked_for(here):
    save_text_model(here)
    for model, reason in [("text.onnx", "CPU-only wheel"), ("models.py:ignores", "not seen on that GPU")]:
        result, _, text = bench(here, model, "--device", "cuda")
        assert result.code == 123 and reason in text
        result, rows, text = bench(here, model)
        assert (result.code, len(rows)) == (0, 1) and reason in text


def test_a_gpu_wheel_that_falls_back_is_caught(here):
    save_text_model(here)
    (here.folder / "sitecustomize.py").write_text(
        "import onnxruntime; onnxruntime.get_available_providers = lambda: ['CUDAExecutionProvider']"
    )
    result, _, text = bench(here, "text.onnx", "--device", "cuda", env={"PYTHONPATH": str(here.folder)})
    assert result.code == 123 and "fell back" in text


def test_onnx_inputs_are_guessed_or_given(here):
    save_text_model(here)
    result, rows, text = bench(here, "text.onnx", "--batch", "1,8", "--threads", "1")
    assert result.code == 0 and "sequence = 128" in text and "token_type_ids int64[(1,8)x128] zeros" in text
    assert text.count("Inputs:") == text.count("Guessed") == 1 and "batch =" not in text
    assert "onnxruntime" in rows[0]["versions"] and "are timed" in text
    np.savez(here.folder / "real.npz", input_ids=np.zeros((3, 7), "int32"))
    for flags, expected, batch in [
        (["--dim", "sequence=16", "--io-binding"], "[1x16]", 1),
        (["--shape", "input_ids=2x5"], "token_type_ids int64[2x5]", 2),
        (["--inputs", "real.npz"], "input_ids int64[3x7] as given", 3),
    ]:
        result, rows, text = bench(here, "text.onnx", *flags)
        assert (result.code, rows[0]["batch"]) == (0, batch) and expected in text


def test_dimensions_and_threads_are_swept_and_models_compared_like_for_like(here):
    save_text_model(here)
    (here.folder / "other.onnx").write_bytes((here.folder / "text.onnx").read_bytes())
    flags = ["--dim=sequence=8", "--dim=sequence=16", "--threads=1,2", "--device=cpu", "--warmup=0"]
    _, rows, text = bench(here, "text.onnx", "other.onnx", *flags)
    assert [list(row["parameters"].values()) for row in rows] == [[8, 1], [8, 2], [16, 1], [16, 2]] * 2
    assert (
        all(row["inputs"][0]["shape"] == [1, row["parameters"]["sequence"]] for row in rows) and "Guessed" not in text
    )
    for base, other in zip(rows[:4], rows[4:], strict=True):
        assert other["relative_speed"] == other["items_per_second"] / base["items_per_second"]


def test_lengths_still_agree_when_the_first_tokens_are_rejected(here):
    table = numpy_helper.from_array(np.ones((2, 4), "float32"), "table")
    nodes = [helper.make_node("Gather", ["table", "input"], ["y"])]
    inputs = [("input", TensorProto.INT64, ["b", "t"]), ("input_lengths", TensorProto.INT64, ["b"])]
    save(here, "m.onnx", nodes, [*inputs, ("speed", TensorProto.FLOAT, [1])], [table])
    _, [row], text = bench(here, "m.onnx", "--device=cpu")
    assert [each["values"] for each in row["inputs"]] == ["ones", "lengths", "ones"]
    assert "guessed_inputs" in str(row["warnings"]) and "speed = [1.0]. Give your own with --inputs" in text


def test_a_recurrent_layer_gets_its_time_first(here):
    weights = [numpy_helper.from_array(np.ones((1, 32, size), "float32"), name) for name, size in [("w", 16), ("r", 8)]]
    lstm = helper.make_node("LSTM", ["x", "w", "r", "", "", "h0"], ["y"], hidden_size=8)
    inputs = [("x", TensorProto.FLOAT, [None, None, 16]), ("h0", TensorProto.FLOAT, [1, None, 8])]
    save(here, "m.onnx", [lstm], inputs, weights)
    _, [row], _ = bench(here, "m.onnx", "--device=cpu", "--batch=4")
    assert ([each["shape"] for each in row["inputs"]], row["batch"]) == ([[128, 4, 16], [1, 4, 8]], 4)


def test_each_kind_of_bad_input_gets_one_clear_message(here):
    save_text_model(here, save_as_external_data=True, location="weights.bin", size_threshold=0)
    (here.folder / "weights.bin").unlink()
    (here.folder / "text.onnx").rename(here.folder / "split.onnx")
    save_text_model(here)
    save(here, "fixed.onnx", [helper.make_node("Relu", ["x"], ["y"])], [("x", TensorProto.FLOAT, [1, 4])])
    (here.folder / "lfs.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    (here.folder / "page.onnx").write_text("<html>Not found</html>")
    (here.folder / "empty.onnx").touch()
    (here.folder / "needs.py").write_text("import absent_package")
    np.savez(here.folder / "wild.npz", input_ids=np.full((1, 4), 9999))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", here.folder / "bare"], check=True)
    for arguments, cause in [
        (["lfs.onnx", "--batch", "1,2"], "git lfs pull"),
        (["split.onnx"], "external data is missing"),
        (["page.onnx"], "not an ONNX model"),
        (["empty.onnx"], "not an ONNX model"),
        (["absent.onnx"], "no such file"),
        (["fixed.onnx", "--batch", "8"], "fix the batch at 1"),
        (["text.onnx", "--inputs", "wild.npz"], "rejected the inputs"),
        (["text.onnx", "--inputs", "page.onnx"], "numpy.savez"),
        (["text.onnx", "--dim", "length=3"], "it has batch, sequence"),
        (["text.onnx", "--python", "bare/bin/python"], "install onnxruntime-gpu"),
        (["text.onnx", "--device", "gpu"], "cuda:N"),
        (["models.py"], "FILE.py:FUNCTION"),
        (["models.py:absent"], "no function absent"),
        (["models.py:forgets"], "returned a NoneType"),
        (["needs.py:f"], "no package absent_package"),
    ]:
        result, _, text = bench(here, *arguments)
        assert result.code == 125 and text.count(cause) == 1, text


def test_ctrl_c_keeps_what_was_measured(here):
    arguments = [
        "bench",
        "models.py:endless",
        "--device",
        "cpu",
        "--batch",
        "1,2",
        "--runs",
        "99999",
        "--json",
        "result.json",
    ]
    process = here.start(VRAMARK, *arguments, start_new_session=True)
    until((here.folder / "going").exists)
    os.killpg(process.pid, signal.SIGINT)
    result = here.finish(process)
    [row] = result.summary["results"]
    assert result.code == 130 and row["runs"] >= 8 and not row["complete"] and "interrupted" in result.out


def test_a_gpu_that_cuda_does_not_show_is_left_out_or_refused(here):
    result, rows, _ = bench(here, "models.py:fine", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result.code, len(rows)) == (0, 1)
    assert bench(here, "models.py:fine", "--device=cuda", env={"CUDA_VISIBLE_DEVICES": ""})[0].code == 123
    assert bench(here, "models.py:fine", "--device=cuda:7")[0].code == 123


def test_sigterm_ends_all_rows(here):
    process = here.start(VRAMARK, "bench", "models.py:endless", "--device=cpu", "--batch=1,2", "--runs=99999")
    until((here.folder / "going").exists)
    process.terminate()
    assert here.finish(process).code == 143


@pytest.mark.parametrize(("shape", "batch"), [([3, 8, 8], 1), (["seq", 1, 8], 1), ([4, 3, 8, 8], 4), (["n", 8], 1)])
def test_only_a_batch_counts_as_items(here, shape, batch):
    save(here, "m.onnx", [helper.make_node("Relu", ["x"], ["y"])], [("x", TensorProto.FLOAT, shape)])
    assert bench(here, "m.onnx", "--device=cpu")[1][0]["batch"] == batch


def test_cuda_events_time_the_gpu_that_was_asked_for(machine):
    here = machine(gpus=3)
    (here.folder / "m.py").write_text(
        "from simdriver.client import *\ndef f(*_): return lambda: (work(0.02, gpu=1), work(0.001, gpu=0))"
    )
    flags = ["--device=cuda:1,cuda:2", "--clock=cuda", "--warmup=1", "--runs=3", "--json=result.json"]
    used, unused = here.vramark("bench", "m.py:f", *flags).summary["results"]
    assert used["latency_seconds"]["min"] >= 0.02 and unused["error"]["code"] == "cpu_fallback"


def test_a_cpu_only_pytorch_is_named(machine):
    here = machine()
    (here.folder / "torch.py").write_text("class version: cuda = None\n__version__ = '2.0'")
    (here.folder / "m.py").write_text("import torch\ndef f(device, _):\n    assert device == 'cpu'; return int")
    result = here.vramark("bench", "m.py:f", "--runs=3")
    assert result.code == 0 and "CPU-only" in result.out
    assert here.vramark("bench", "m.py:f", "--device=cuda").code == 123
    assert "CPU-only wheel" in " ".join(here.vramark("doctor", env={"PYTHONPATH": str(here.folder)}).out.split())


def test_what_python_prints_as_it_starts_is_passed_over(here):
    (here.folder / "sitecustomize.py").write_text(r"import os; os.write(1, b'\xb8\xf0' * (3 << 20) + b'\n')")
    path = os.pathsep.join([str(here.folder), here.driver.env["PYTHONPATH"]])
    assert bench(here, "models.py:ignores", "--device", "cpu", env={"PYTHONPATH": path})[0].code == 0
