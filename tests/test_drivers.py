"""Drivers and wrappers whose answers differ from the usual ones."""

import json

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import python

TAKE = "alloc(GiB); wait_sampled()"
TRUTH = GiB + CONTEXT_BYTES
BARE, RESERVED = Gpu().remainder, Gpu().reserved
UNKNOWN_ERROR, GPU_IS_LOST = 999, 15
WSL_516 = {"version": "516.59", "memory_v2_error": UNKNOWN_ERROR}


def status(here):
    return json.loads(here.vramark("--json=-").out)["gpus"]


@pytest.mark.parametrize(
    ("settings", "total", "used", "reserved"),
    [
        ({}, 24 * GiB, BARE, RESERVED),
        ({"version": "470.256.02"}, 24 * GiB - RESERVED, BARE, None),
        (WSL_516, 24 * GiB, BARE + RESERVED, None),
        ({"hami_limit": 8 * GiB}, 8 * GiB, BARE, RESERVED),
    ],
)
def test_the_card_and_the_program(machine, settings, total, used, reserved):
    here = machine(**settings)
    (card,) = status(here)
    assert (card["total_bytes"], card["used_bytes"], card["reserved_bytes"]) == (total, used, reserved)
    result = here.run(TAKE, "--budget=2GiB", "-o", "run.jsonl")
    assert here.recorded("gpu")[-1].get("omits_reserved", False) == (settings.get("version") == "470.256.02")
    assert (result.code, result.warnings, result.gpu["peak_bytes"]) == (0, set(), TRUTH)
    assert result.gpu["device_peak_bytes"] == used + TRUTH


@pytest.mark.parametrize(
    ("settings", "hidden", "others"), [({"version": "470.256.02"}, 300 * MiB, 300 * MiB + BARE), (WSL_516, 0, 0)]
)
def test_only_a_reservation_that_counts_as_used_explains_unlisted_memory(machine, settings, hidden, others):
    here = machine(**settings)
    here.driver.add_hidden(hidden)
    here.script(f"alloc(GiB); assert vramark.memory().gpus[0].others_bytes == {others}")


@pytest.mark.parametrize(("first", "then", "reserved"), [(0, UNKNOWN_ERROR, 0), (UNKNOWN_ERROR, 0, RESERVED)])
def test_the_card_does_not_jump_when_the_newer_call_starts_or_stops_failing(machine, first, then, reserved):
    here = machine(pids="empty", memory_v2_error=first)
    run = here.start_run("print(flush=True); input(); alloc(GiB); wait_sampled(listed=False)")
    run.stdout.readline()
    here.driver.set(memory_v2_error=then)
    gpu = here.finish(run, "\n").gpu
    assert (gpu["peak_bytes"], gpu["device_peak_bytes"]) == (TRUTH, TRUTH + BARE + reserved)


def test_a_gpu_that_the_newer_call_says_is_lost_is_not_asked_again(machine):
    assert "lost" in status(machine(memory_v2_error=GPU_IS_LOST))[0]["error"]


@pytest.fixture
def split(machine):
    """Two GPU instances, with the compute instances 1 and 2, and 3 and 4."""
    return machine(gpus=[Gpu(mig=[10 * GiB, 5 * GiB], compute_instances=2)])


def on_each_compute_instance(here, code):
    """A program that runs `code` on the first two compute instances. Both hold what they took until both have it."""
    worker = python(f"{code}; print(flush=True); input(); wait_sampled()")
    return f"""
        workers = []
        for uuid in {[here.driver.uuid(1), here.driver.uuid(2)]}:
            env = {{**os.environ, "CUDA_VISIBLE_DEVICES": uuid}}
            workers.append(subprocess.Popen({worker}, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            workers[-1].stdout.readline()
        for worker in workers: worker.communicate(b"go")
        sys.exit(any(worker.returncode for worker in workers))
    """


@pytest.mark.parametrize(("flags", "method"), [([], "process"), (["--trace"], "traced")])
def test_compute_instances_that_share_memory_are_one_card(split, flags, method):
    result = split.run(on_each_compute_instance(split, TAKE), *flags)
    seen = [(gpu["uuid"], gpu["total_bytes"], gpu["peak_bytes"]) for gpu in result.summary["gpus"]]
    assert seen == [(split.driver.uuid(1), 10 * GiB, 2 * TRUTH), (split.driver.uuid(3), 5 * GiB, 0)]
    assert (result.gpu["method"], len(result.gpu["processes"]), result.warnings) == (method, 2, set())


def test_they_share_a_limit(split):
    result = split.run(on_each_compute_instance(split, TAKE), "--limit=2GiB")
    assert [each["bytes"] for each in result.gpu["refusals"]] == [GiB]


def test_the_card_is_found_by_the_uuid_of_any_of_them(split):
    last = split.driver.uuid(4)
    assert [gpu["total_bytes"] for gpu in split.run(["true"], "--gpu", last).summary["gpus"]] == [5 * GiB]
    code = """
        assert [gpu.total_bytes for gpu in vramark.gpus(visible=True)] == [5 * GiB]
        alloc(GiB)
        assert [gpu.process_bytes for gpu in vramark.memory().gpus] == [0, GiB + CONTEXT]
    """
    split.script(code, env={"CUDA_VISIBLE_DEVICES": last})
    listed = split.vramark("-L").out.splitlines()
    assert [line.rpartition(" ")[2] for line in listed] == [f"{split.driver.uuid(unit)})" for unit in range(5)]
