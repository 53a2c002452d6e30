"""A failing or hanging driver never stops the program, and what is unknown is never 0."""

import ctypes.util

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu

TRUTH = GiB + CONTEXT_BYTES


@pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="this machine has a driver")
def test_without_a_driver_time_and_host_memory_remain(machine):
    code = "start = time.monotonic(); x = b'x' * (200 * MiB); print(time.monotonic() - start)"
    result = machine().run(code, env={"LD_LIBRARY_PATH": ""})
    summary = result.summary
    assert (result.code, summary["peak_bytes"], summary["gpus"], result.warnings) == (0, None, [], {"no_driver"})
    assert summary["seconds"] >= float(result.out) and 200 << 20 < summary["host_peak_bytes"] < 260 << 20


@pytest.mark.parametrize(
    ("settings", "code", "remedy"),
    [
        ({"init_error": 9}, "driver_not_loaded", "modprobe"),
        ({"init_error": 18}, "driver_mismatch", "Reboot"),
        ({"init_error": 999}, "driver_error", "restart it"),
        ({"gpus": 0}, "no_gpus", "ask for one"),
    ],
)
def test_each_failure_to_start_has_its_own_remedy(machine, settings, code, remedy):
    result = machine(**settings).run(["echo", "ran"], "--budget", "1G")
    assert (result.code, result.out, result.summary["peak_bytes"]) == (122, "ran\n", None)
    assert result.summary["warnings"][0]["code"] == code and remedy in result.summary["warnings"][0]["message"]


@pytest.mark.parametrize(("fault", "code"), [("lost", "gpu_lost"), ("hang", "driver_hung")])
def test_a_gpu_that_fails_midway_keeps_its_past_and_hides_no_other(machine, fault, code):
    here = machine(gpus=2)
    program = "alloc(GiB); wait_sampled(); print(flush=True); input(); alloc(2 * GiB, 1); wait_sampled(False, 200)"
    run = here.start_run(program, "--budget", "8G")
    run.stdout.readline()
    here.driver.fault(fault)
    result = here.finish(run, "\n")
    assert [gpu["peak_bytes"] for gpu in result.summary["gpus"]] == [TRUTH, TRUTH + GiB]
    assert result.code == 122 and code in result.warnings and result.summary["complete"]


@pytest.mark.parametrize("fault", ["lost", "hang", "no_permission"])
def test_a_gpu_that_never_opens_is_unknown(machine, fault):
    here = machine(gpus=2)
    here.driver.fault(fault)
    result = here.run("alloc(GiB); wait_sampled()")
    assert [(gpu["method"], gpu["peak_bytes"]) for gpu in result.summary["gpus"]] == [(None, None), ("process", TRUTH)]
    assert here.run("alloc(GiB); wait_sampled()", "--gpu", "1", "--budget", "2G").code == 0


def test_hanging_lists_leave_the_card(machine):
    here = machine()
    run = here.start_run("print(flush=True); input(); alloc(GiB); wait_sampled(False)")
    run.stdout.readline()
    here.driver.fault("hang_lists")
    result = here.finish(run, "\n")
    assert (result.gpu["method"], result.gpu["peak_bytes"]) == ("device_delta", TRUTH)
    assert "driver_hung" in result.warnings


def test_odd_names_stay_text(machine):
    result = machine(gpus=[Gpu(name=b"RTX \xff\x1b[2J")]).run(["true", "\x1b]0;title\x07"])
    assert result.gpu["name"] == "RTX \ufffd\x1b[2J" and "\x1b" not in result.err
