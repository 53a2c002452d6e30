"""Sizes from the performance counters, through the simulated pdh.dll."""

import json

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import until

HELD = GiB + CONTEXT_BYTES


@pytest.fixture
def counted(machine):
    return lambda **settings: machine(**{"pids": "no_memory", "counters": "present", **settings})


def start(here, *flags):
    """Starts a run that takes 1 GiB once it is told to go on, and gives the taker's PID too."""
    run = here.start_run("print(os.getpid(), flush=True); input(); alloc(GiB); wait_sampled()", *flags)
    return run, int(run.stdout.readline())


def message(result, code):
    return next(warning["message"] for warning in result.summary["warnings"] if warning["code"] == code)


def test_the_peak_is_the_programs_beside_a_neighbour(counted):
    here = counted()
    neighbour = here.driver.spawn()
    neighbour.alloc(6 * GiB)
    run, pid = start(here, "--budget", "12G")
    here.driver.set_counter(pid, 512 * MiB, shared=True)
    # The desktop's shared surfaces count twice, and an instance on its way out has no valid value.
    here.driver.set_counter(4, 700 * MiB)
    here.driver.set_counter(8, None)
    result = here.finish(run, "\n")
    expected = {
        "method": "process",
        "peak_bytes": HELD,
        "dedicated_peak_bytes": HELD,
        "shared_peak_bytes": 512 * MiB,
        "spilled_bytes": 0,
        "others_peak_bytes": 6 * GiB + CONTEXT_BYTES + 700 * MiB,
        "device_dedicated_peak_bytes": result.gpu["device_peak_bytes"],
        "device_shared_peak_bytes": 512 * MiB,
        "device_reserved_bytes": 400 * MiB,
    }
    assert ({key: result.gpu[key] for key in expected}, result.code) == (expected, 0), result.err


def test_an_impossible_value_leaves_the_cards_growth(counted):
    here = counted()
    run, pid = start(here)
    here.driver.set_counter(pid, 900 * GiB)
    result = here.finish(run, "\n")
    assert (result.gpu["method"], result.gpu["peak_bytes"]) == ("device_delta", HELD)
    assert "impossible" in message(result, "counters_unusable")


@pytest.mark.parametrize(("counters", "why"), [("missing", "missing"), ("hanging", "slow to start")])
def test_counters_that_do_not_start_leave_the_cards_growth(counted, counters, why):
    result = counted(counters=counters).run("alloc(GiB); wait_sampled()")
    assert (result.gpu["method"], result.gpu["peak_bytes"]) == ("device_delta", HELD)
    assert why in message(result, "counters_unusable")


def test_a_budget_waits_for_counters_that_start_late(counted):
    here = counted(counters="hanging")
    run = here.start_run("alloc(GiB); wait_sampled()", "--budget", "12G")
    assert "waiting" in run.stderr.readline()
    here.driver.set(counters="present")
    result = here.finish(run)
    assert (result.code, result.gpu["method"], result.gpu["peak_bytes"]) == (0, "process", HELD)


def test_hanging_counters_do_not_stop_the_program(counted):
    here = counted()
    code = "print(flush=True); input(); alloc(GiB); wait_sampled(listed=False, calls=100)"
    run = here.start_run(code, "--budget", "12G")
    run.stdout.readline()
    here.driver.set(counters="hanging")
    result = here.finish(run, "\n")
    assert (result.code, result.summary["exit_code"]) == (122, 0) and "driver_hung" in result.warnings


def test_each_gpu_gets_its_own_adapter(counted):
    here = counted(gpus=2)
    here.driver.spawn().alloc(3 * GiB, gpu=0)
    here.driver.spawn().alloc(5 * GiB, gpu=1)
    result = here.run("alloc(GiB, 0); alloc(2 * GiB, 1); wait_sampled()")
    figures = [(gpu["method"], gpu["peak_bytes"]) for gpu in result.summary["gpus"]]
    assert figures == [("process", HELD), ("process", GiB + HELD)]


def test_an_adapter_that_could_be_the_integrated_gpu_is_not_guessed(counted):
    here = counted()
    holder = here.driver.spawn()
    holder.alloc(GiB)
    [process] = here.vramark("--json", "result.json").gpu["processes"]
    assert process["used_bytes"] == HELD
    here.driver.set_counter(process["pid"], 64 * MiB, adapter=1)
    result = here.vramark("--json", "result.json")
    assert result.gpu["processes"][0]["used_bytes"] is None and "not clear" in message(result, "counters_unusable")


def test_a_card_in_tcc_mode_keeps_the_drivers_sizes(counted):
    here = counted(pids="local", gpus=[Gpu(values={"driver_model": 1, "pending_driver_model": 1})])
    result = here.run("alloc(23 * GiB); wait_sampled()", "--budget", "24G")
    assert (result.code, result.gpu["method"], result.gpu["shared_peak_bytes"]) == (0, "process", None)


def test_a_spill_does_not_pass_a_budget(counted):
    here = counted()
    code = "alloc(23 * GiB); wait_sampled(); print(os.getpid(), flush=True); input()"
    run = here.start_run(code, "--budget", "24G")
    here.driver.set_counter(int(run.stdout.readline()), 3 * GiB, shared=True)
    # The card stands still. The counters are read after the driver's list, so a second list shows that they were.
    before = here.driver.calls().lists
    until(lambda: here.driver.calls().lists >= before + 2)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["spilled_bytes"]) == (122, 3 * GiB)
    assert "CUDA - Sysmem Fallback Policy" in message(result, "spilled")


def test_the_status_shows_what_task_manager_does(counted):
    here = counted()
    here.driver.set_process(40, GiB)
    here.driver.set_counter(40, 256 * MiB, shared=True)
    here.driver.set_counter(44, 128 * MiB)
    status = json.loads(here.vramark("--json", "-").out)["gpus"][0]
    sizes = [(process["pid"], process["used_bytes"], process["shared_bytes"]) for process in status["processes"]]
    assert sizes == [(40, GiB, 256 * MiB), (44, 128 * MiB, 0)]
    assert "1.03 GiB dedicated, 256 MiB shared" in here.vramark().out
    apps = here.vramark("query", "--query-compute-apps=pid,used_memory", "--format=csv,noheader")
    assert apps.out.splitlines() == ["40, 1024 MiB"]


def test_the_package_and_the_doctor_use_the_counters(counted):
    here = counted()
    here.driver.spawn().alloc(2 * GiB)
    here.script("""
        alloc(GiB)
        now = vramark.memory().gpus[0]
        assert (now.process_bytes, now.shared_bytes, now.others_bytes) == (GiB + CONTEXT, 0, 2 * GiB + CONTEXT)
        assert now.device_dedicated_bytes == vramark.gpus()[0].dedicated_bytes == now.device_used_bytes
        with vramark.measure() as block:
            alloc(GiB)
            wait_sampled()
        assert (block.gpus[0].method, block.peak_bytes, block.growth_bytes) == ("process", 2 * GiB + CONTEXT, GiB)
    """)
    result = here.vramark("doctor", "--json", "result.json")
    [method] = [check for check in result.summary["checks"] if check["name"] == "method"]
    assert (result.code, method["status"]) == (0, "ok") and "performance counters" in method["message"]
