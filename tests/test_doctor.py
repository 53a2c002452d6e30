"""`vramark doctor` exits 0 only when known sizes were measured right, and each failure names its remedy."""

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import ROOT


def doctor(here, *flags, **options):
    result = here.vramark("doctor", "--json", "result.json", *flags, **options)
    assert result.summary["ok"] == (result.code == 0)
    return result, " ".join(result.out.split())


@pytest.mark.parametrize(("pids", "method"), [("local", "process"), ("host", "inferred"), ("empty", "device_delta")])
def test_a_healthy_machine(machine, pids, method):
    here = machine(gpus=2, pids=pids)
    here.driver.spawn().alloc(GiB, 1)
    result, text = doctor(here, env={"CUDA_VISIBLE_DEVICES": "1"})
    [trial] = result.summary["known_sizes"]
    assert (result.code, trial["uuid"], trial["method"]) == (0, here.driver.uuid(1), method)
    assert trial["measured_bytes"] == [size * MiB + CONTEXT_BYTES for size in (64, 320)]
    assert result.summary["costs"]["list_seconds"] >= 0.0045 and "not visible to CUDA" in text
    assert "CPU-only wheel" in text and "onnxruntime-gpu" in text


@pytest.mark.parametrize(
    ("settings", "env", "remedy"),
    [
        ({"init_error": 18}, {}, "Reboot"),
        ({"init_error": 9}, {}, "--gpus all"),
        ({}, {"CUDA_VISIBLE_DEVICES": "0,0"}, "Unset it"),
    ],
)
def test_no_usable_gpu(machine, settings, env, remedy):
    result, text = doctor(machine(**settings), env=env)
    assert result.code == 123 and remedy in text


def test_a_full_card(machine):
    here = machine()
    here.driver.add_hidden(23 * GiB + 400 * MiB)
    result, text = doctor(here)
    assert result.code == 125 and "Free 1 GiB" in text


def test_wrong_measurements_fail(machine):
    """Both sizes read too high by the same amount, as they can by chance beside a neighbour."""
    result, text = doctor(machine(pids="empty", unlisted_process_bytes=4 * GiB))
    assert result.code == 125 and "nothing else uses the GPU" in text


def test_a_framework_that_crashes_is_reported(machine):
    here = machine()
    (here.folder / "torch.py").write_text("import os; os.abort()")
    result, text = doctor(here, env={"PYTHONPATH": str(here.folder)})
    assert result.code == 0 and "PyTorch cannot use a GPU" in text


def test_the_tiny_model_runs_on_real_onnx_runtime(machine):
    machine().script(f"""
        import runpy, onnxruntime
        sys.argv = ["", "absent"]
        model = runpy.run_path("{ROOT}/crates/vramark-cli/src/commands/doctor/frameworks.py")["tiny_model"]()
        assert onnxruntime.InferenceSession(model).run(None, dict(x=[[[[3.0]]]]))[0].tolist() == [[[[9]]]]
    """)


def test_each_child_starts_on_a_card_that_has_settled(machine):
    here = machine(pids="empty", linger=1.0)
    here.driver.add_hidden(22 * GiB + 800 * MiB)
    result, _ = doctor(here)
    assert result.code == 0, "there is room for only one child at a time"


def test_unified_memory_with_neighbours_and_slow_lists(machine):
    here = machine(gpus=[Gpu(unified=True)], list_cost=0.03)
    here.driver.spawn().alloc(GiB)
    here.driver.set_process(1, 200 * MiB, lists=["graphics"])
    result, _ = doctor(here)
    assert result.code == 0
    assert result.summary["known_sizes"][0]["measured_bytes"] == [size * MiB + CONTEXT_BYTES for size in (64, 320)]
