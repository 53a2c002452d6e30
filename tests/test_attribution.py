"""Whose memory is it? Each test compares `vramark run` with a truth that it knows in advance."""

import os

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import python

TAKE = "alloc(GiB); wait_sampled()"
TRUTH = GiB + CONTEXT_BYTES
PAUSE = "print(flush=True); input()"


def bounds(gpu):
    return gpu["method"], gpu["peak_bytes"], gpu["peak_at_most_bytes"]


@pytest.mark.parametrize("version", ["580.65.06", "535.54.03", "470.256.02"])
def test_neighbours_stay_out_on_every_driver(machine, version):
    here = machine(version=version)
    for size in (3 * GiB, 2 * GiB):
        here.driver.spawn().alloc(size)
    here.driver.set_process(1, 200 * MiB, lists=["graphics"])
    result = here.run(TAKE, "--budget", "2G", "--require-gpu")
    assert (result.code, result.warnings) == (0, set())
    assert bounds(result.gpu) == ("process", TRUTH, TRUTH)
    others = 5 * GiB + 2 * CONTEXT_BYTES + 200 * MiB
    assert (result.gpu["others_peak_bytes"], result.gpu["other_processes"]) == (others, 3)
    assert result.gpu["min_free_bytes"] == 24 * GiB - 432 * MiB - others - TRUTH
    assert (result.gpu["start_bytes"], result.gpu["end_bytes"]) == (0, 0)
    assert "Within the budget of 2.00 GiB, with 724 MiB to spare." in result.err


def test_the_cards_own_figures(machine):
    assert machine().run(["true"]).gpu["device_energy_joules"] is None
    result = machine().run(TAKE + "; wait_sampled(calls=1500)")
    gpu = result.gpu
    assert gpu["device_peak_bytes"] == TRUTH + 32 * MiB
    assert (gpu["device_utilization_percent"], gpu["device_power_watts"]) == (84, 291)
    assert gpu["device_energy_joules"] == pytest.approx(291 * result.summary["seconds"], rel=0.12)
    assert gpu["device_peak_temperature_celsius"] == 61


def test_a_busy_neighbour_never_raises_the_peak(machine):
    here = machine()
    here.driver.spawn().churn(2 * GiB)
    result = here.run(TAKE + "; wait_sampled(calls=300)")
    assert result.gpu["peak_bytes"] == TRUTH <= result.gpu["peak_at_most_bytes"]


def test_grandchildren_sessions_and_orphans_add_up(machine):
    worker = python(TAKE + "; print(flush=True); sys.stdin.read()")
    result = machine().run(f"""
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        workers = [
            subprocess.Popen(["sh", "-c", '"$@"; true', "-", *{worker}], **pipes),
            subprocess.Popen({worker}, start_new_session=True, **pipes),
            subprocess.Popen(["sh", "-c", 'exec 3<&0; "$@" <&3 &', "-", *{worker}], **pipes),
        ]
        for each in workers: each.stdout.readline()
        for each in workers: each.communicate()
    """)
    assert result.gpu["peak_bytes"] == 3 * TRUTH
    assert [process["peak_bytes"] for process in result.gpu["processes"]] == [TRUTH] * 3


def test_peaks_at_different_times_are_not_added(machine):
    result = machine(gpus=3).run("""
        first = alloc(4 * GiB, 0); wait_sampled(); free(first); wait_sampled()
        alloc(2 * GiB, 2); wait_sampled()
    """)
    assert [gpu["peak_bytes"] for gpu in result.summary["gpus"]] == [4 * GiB + 300 * MiB, 0, 2 * GiB + 300 * MiB]
    assert result.summary["all_gpus_peak_bytes"] == result.summary["peak_bytes"] == 4 * GiB + 300 * MiB


def test_a_child_from_before_exec_is_a_neighbour(machine):
    here = machine()
    neighbour = python("alloc(4 * GiB); print(flush=True); sys.stdin.read()")
    result = here.finish(
        here.start(*python(f"""
            before = subprocess.Popen({neighbour}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            before.stdout.readline(); os.set_inheritable(before.stdin.fileno(), True)
            tool = os.path.join(os.path.dirname(sys.executable), "vramark")
            os.execv(tool, [tool, "run", "--json", "result.json", "--", *{python(TAKE)}])
        """))
    )  # fmt: skip
    assert result.gpu["peak_bytes"] == TRUTH


def test_a_pid_in_two_lists_counts_once_and_an_invalid_one_never(machine):
    here = machine()
    here.driver.set_process(2**32 - 1, 0 + MiB, lists=["mps"])
    run = here.start_run("print(os.getpid(), flush=True); input(); wait_sampled(calls=200)")
    here.driver.set_process(int(run.stdout.readline()), GiB, lists=["graphics", "mps"])
    result = here.finish(run, "\n")
    assert (result.gpu["peak_bytes"], result.gpu["other_processes"]) == (GiB, 0)


@pytest.mark.parametrize("pids", ["empty", "no_memory", "unsupported"])
def test_without_per_process_figures_the_cards_growth_serves(machine, pids):
    here = machine(pids=pids)
    here.driver.spawn().alloc(4 * GiB)
    card = TRUTH + 4 * GiB + CONTEXT_BYTES + 32 * MiB
    for budget, code in [("1G", 121), ("2G", 122), ("6G", 0)]:
        result = here.run("alloc(GiB); wait_sampled(False)", "--budget", budget, "--require-gpu")
        assert (result.code, bounds(result.gpu)) == (code, ("device_delta", TRUTH, card))


def test_a_hidden_neighbour_raises_only_the_upper_bound(machine):
    here = machine()
    run = here.start_run(f"{TAKE}; {PAUSE}; wait_sampled(calls=1500)", "--budget", "2G")
    run.stdout.readline()
    here.driver.add_hidden(4 * GiB)
    result = here.finish(run, "\n")
    assert (result.code, bounds(result.gpu)) == (122, ("process", TRUTH, TRUTH + 4 * GiB))
    assert result.warnings & {"unlisted_memory", "unexplained_growth"}


def test_unified_memory_is_measured_by_lists_alone(machine):
    here = machine(gpus=[Gpu(unified=True)], list_cost=1e-4)
    here.driver.spawn().alloc(4 * GiB)
    result = here.run(TAKE, "--budget", "2G")
    assert (result.code, bounds(result.gpu)) == (0, ("process", TRUTH, TRUTH))
    assert result.gpu["total_bytes"] is result.gpu["device_peak_bytes"] is None


def test_mig_instances_are_gpus_of_their_own_size(machine):
    here = machine(gpus=[Gpu(mig=[10 * GiB, 5 * GiB])])
    result = here.run(TAKE, env={"CUDA_VISIBLE_DEVICES": here.driver.uuid(2)})
    seen = [(gpu["uuid"], gpu["total_bytes"], gpu["peak_bytes"]) for gpu in result.summary["gpus"]]
    assert seen == [(here.driver.uuid(1), 10 * GiB, 0), (here.driver.uuid(2), 5 * GiB, TRUTH)]
    assert result.gpu["device_utilization_percent"] is None


def test_gpus_are_chosen_by_index_or_uuid(machine):
    here = machine(gpus=3)
    result = here.run(["true"], "--gpu", f"2,{here.driver.uuid(0)[:12]}")
    assert [gpu["index"] for gpu in result.summary["gpus"]] == [0, 2]
    for wrong in ["3", "GPU-ffff", "cuda:0"]:
        result = here.run(["touch", "ran"], "--gpu", wrong)
        assert result.code == 125 and wrong in result.err and not (here.folder / "ran").exists()


@pytest.mark.parametrize("pids", ["local", "host"])
def test_the_client_of_a_server_is_not_seen(machine, pids):
    here = machine(pids=pids)
    here.driver.spawn().alloc(8 * GiB)
    server = here.driver.spawn()
    server.alloc(GiB)
    run = here.start_run(f"{PAUSE}; wait_sampled(calls=100)", "--budget", "2G", "--require-gpu")
    run.stdout.readline()
    server.alloc(4 * GiB)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["peak_bytes"], result.summary["budget"]["verdict"]) == (123, 0, "inconclusive")
    assert (f"vramark watch --pid {server.pid}" in " ".join(result.err.split())) == (pids == "local")


def test_a_launcher_is_told_where_vramark_belongs(machine, tmp_path):
    os.symlink("/bin/true", tmp_path / "docker")
    assert "IMAGE vramark run" in " ".join(machine().run(["./docker", "run", "image"]).err.split())


def leaving(code):
    """A program that ends while a child that has run `code` lives on. It prints the child's PID."""
    daemon = python(f"{code}; print(flush=True); os.close(1); os.close(2); sys.stdin.read()")
    return f"child = subprocess.Popen({daemon}, stdout=subprocess.PIPE); child.stdout.readline(); print(child.pid)"


def run_until_it_ends(here, program):
    run = here.start_run(program, "--budget", "8G")
    run.wait()
    return here.finish(run)


def test_a_daemon_left_on_the_gpu_keeps_the_budget_from_passing(machine):
    result = run_until_it_ends(machine(), leaving(TAKE))
    assert (result.code, result.gpu["end_bytes"]) == (122, TRUTH) and "left_running" in result.warnings


@pytest.mark.parametrize(("pids", "child"), [("host", TAKE), ("local", "call('cuInit', 0)")])
def test_so_does_any_survivor_with_cuda_loaded(machine, pids, child):
    result = run_until_it_ends(machine(pids=pids), f"{TAKE}; {leaving(child)}")
    assert result.code == 122 and "left_running" in result.warnings


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_survivor_without_cuda_is_named_and_blocks_no_pass(machine, pids):
    result = run_until_it_ends(machine(pids=pids), f"{TAKE}; {leaving('pass')}")
    assert (result.code, result.gpu["peak_bytes"], result.warnings) == (0, TRUTH, {"left_behind"})
    assert f"({int(result.out)})" in result.err


@pytest.mark.parametrize("version", ["470.256.02", "580.65.06"])
def test_many_busy_gpus_leave_a_list_for_the_program(machine, version):
    here = machine(gpus=8, version=version)
    neighbour = here.driver.spawn()
    for gpu in range(8):
        neighbour.alloc(GiB, gpu)
    result = here.run("alloc(GiB, 7); wait_sampled()")
    assert (result.summary["peak_bytes"], result.warnings) == (TRUTH, set())
    assert here.driver.calls().lists <= 12


def test_a_few_stray_megabytes_are_no_sign_of_the_program(machine):
    here = machine()
    run = here.start_run(f"{PAUSE}; wait_sampled()", "--require-gpu")
    run.stdout.readline()
    here.driver.add_hidden(2 * MiB)
    assert here.finish(run, "\n").code == 123
