"""Where the driver's PIDs are not the program's own: the host's, a thread's, or one for a whole sandbox."""

import subprocess

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import python, step

TAKE = "alloc(GiB); wait_sampled()"
TRUTH = GiB + CONTEXT_BYTES
PAUSE = "print(flush=True); input()"
LISTED = "wait_sampled(listed=False, calls=400)"
STRANGER = 7_000_000


def bounds(gpu):
    return gpu["method"], gpu["peak_bytes"], gpu["peak_at_most_bytes"]


def test_a_neighbour_that_comes_and_stays_is_ruled_out_by_waiting(machine):
    here = machine(pids="host", linger=1.0, gpus=2)
    here.driver.spawn().alloc(4 * GiB, gpu=1)
    run = here.start_run(f"{TAKE}; {PAUSE}; {LISTED}", "--budget", "2G")
    run.stdout.readline()
    here.driver.set_process(STRANGER, 8 * GiB)
    result = here.finish(run, "\n")
    assert [bounds(gpu) for gpu in result.summary["gpus"]] == [("inferred", TRUTH, TRUTH), ("inferred", 0, 0)]
    assert result.code == 0 and "Ctrl-C skips" in result.err


def test_settling_is_outside_the_measured_time(machine):
    here = machine(pids="host", linger=2.0)
    result = here.run(TAKE, "-o", "run.jsonl")
    assert bounds(result.gpu) == ("inferred", TRUTH, TRUTH)
    [start], [stop] = here.recorded("start"), here.recorded("stop")
    departure = here.recorded("card")[-1]
    assert departure["used"] < TRUTH and departure["t"] > stop["t"]
    assert result.summary["seconds"] == pytest.approx((stop["t"] - start["t"]) / 1e9)


def test_memory_that_the_driver_frees_late_is_the_programs(machine):
    here = machine(pids="host")
    run = here.start_run(f"subprocess.run({python(TAKE)}); {PAUSE}; alloc(10 * GiB); wait_sampled()", "--budget=4G")
    run.stdout.readline()
    here.driver.set(linger=3.5)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["peak_bytes"]) == (121, 10 * GiB + CONTEXT_BYTES)


def test_several_inferred_entries_bring_a_warning(machine):
    result = machine(pids="host").run(f"{TAKE}; subprocess.run({python(TAKE)})")
    assert (result.gpu["peak_bytes"], result.warnings) == (2 * TRUTH, {"several_inferred"})


@pytest.mark.parametrize("pids", ["local", "host"])
def test_workers_in_a_row_do_not_add_up_though_their_memory_lingers(machine, pids):
    result = machine(pids=pids, linger=4.0).run(f"for _ in range(3): subprocess.run({python(TAKE)})", "--budget=2G")
    assert (result.code, result.gpu["peak_bytes"]) == (122, TRUTH)


@pytest.mark.parametrize("gpu", [0, 1])
@pytest.mark.parametrize("helper", ["pass", "os.fork() or (time.sleep(0.2), os._exit(0))"])
def test_a_visitor_is_not_the_program(machine, gpu, helper):
    here = machine(pids="host", gpus=2)
    program = f"{TAKE}; {helper}; {PAUSE}; {LISTED}; {PAUSE}; wait_sampled(listed=False, calls=1000)"
    run = here.start_run(program, "--budget=4G", env={"CUDA_VISIBLE_DEVICES": "0"})
    run.stdout.readline()
    here.driver.set_process(STRANGER, 8 * GiB, gpu)
    step(run)
    here.driver.set_process(STRANGER, 0, gpu)
    result = here.finish(run, "\n")
    # A fork could have been the visitor, for all that the simulated system shows.
    assert (result.code, result.summary["peak_bytes"]) == (0 if helper == "pass" else 122, TRUTH)


def test_a_program_without_cuda_holds_nothing(machine):
    here = machine(pids="host")
    run = here.start_run(f"{PAUSE}; {LISTED}; {PAUSE}", "--budget=4G")
    run.stdout.readline()
    here.driver.set_process(STRANGER, 8 * GiB)
    step(run)
    here.driver.set_process(STRANGER, 0)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["peak_bytes"], result.warnings) == (
        122,
        0,
        {"not_seen_on_gpu", "budget_inconclusive"},
    )


def test_a_host_pid_may_equal_an_unrelated_local_one(machine):
    here = machine(pids="host", context_bytes=0)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated:
        run = here.start_run(f"call('cuInit', 0); {PAUSE}; {LISTED}; {PAUSE}", "-o", "run.jsonl")
        run.stdout.readline()
        here.driver.set_process(unrelated.pid, GiB)
        step(run)
        here.driver.set_process(unrelated.pid, 0)
        assert bounds(here.finish(run, "\n").gpu) == ("inferred", GiB, GiB)


def test_a_neighbours_host_pid_may_equal_the_programs_own(machine):
    here = machine(pids="host")
    run = here.start_run(f"print(os.getpid(), flush=True); input(); wait_sampled(); {TAKE}")
    here.driver.set_process(int(run.stdout.readline()), 8 * GiB)
    assert bounds(here.finish(run, "\n").gpu) == ("inferred", TRUTH, TRUTH)


@pytest.mark.parametrize("worker", ["subprocess.Popen(['cat'], stdin=subprocess.PIPE)", "fork()"])
def test_or_that_of_a_blocks_idle_worker(machine, worker):
    here = machine(pids="host")
    program = f"""
        import multiprocessing, vramark
        def fork():
            child = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
            child.start()
            return child
        context()
        worker = {worker}
        print(worker.pid, flush=True); input()
        with vramark.measure() as m: alloc(10 * GiB); wait_sampled()
        print(m.peak_at_most_bytes)
    """
    block = here.start(*python(program))
    here.driver.set_process(int(block.stdout.readline()), 100 * MiB)
    assert int(here.finish(block, "\n").out) >= 10 * GiB + CONTEXT_BYTES


@pytest.mark.parametrize("before", ["pass", "call('cuInit', 0)"])
def test_a_block_without_a_context_is_not_its_sole_neighbour(machine, before):
    here = machine(pids="host")
    here.driver.spawn().alloc(5 * GiB)
    here.script(f"""
        {before}
        with vramark.measure() as m: wait_sampled(listed=False)
        assert (m.peak_bytes, m.seen_on_gpu) == (0, False)
    """)


def test_a_block_with_a_context_is_the_sole_entry(machine):
    machine(pids="host").script("""
        alloc(GiB)
        with vramark.measure() as m:
            alloc(GiB); wait_sampled()
            assert m.peak_bytes == 2 * GiB + CONTEXT
        assert (m.gpus[0].method, m.peak_bytes, m.growth_bytes) == ("inferred", 2 * GiB + CONTEXT, GiB)
    """)


def test_beside_a_neighbour_it_is_one_of_the_two(machine):
    here = machine(pids="host")
    here.driver.set_process(STRANGER, 5 * GiB)
    here.script("""
        alloc(2 * GiB)
        with vramark.measure() as m: alloc(GiB); wait_sampled()
        gpu = m.gpus[0]
        assert (gpu.method, gpu.candidate_processes, gpu.growth_bytes) == ("device_delta", 2, GiB)
        assert (gpu.peak_bytes, gpu.peak_at_most_bytes) == (3 * GiB + CONTEXT, 5 * GiB)
        result = vramark.bench(lambda: alloc(2 * MiB), runs=20)
        assert result.peak_bytes > 3 * GiB and result.growth_per_call_bytes == 2 * MiB
    """)


def test_but_not_one_that_was_there_before_it_loaded_cuda(machine):
    here = machine(pids="host")
    here.driver.set_process(STRANGER, 100 * MiB)
    here.script("""
        with vramark.measure() as first: alloc(GiB); wait_sampled()
        with vramark.measure() as second: pass
        assert first.peak_bytes == second.peak_bytes == second.peak_at_most_bytes == GiB + CONTEXT
    """)


@pytest.mark.parametrize("thread_lives", [True, False])
def test_a_listed_thread_is_its_process(machine, thread_lives):
    result = machine(pids="threads").run(f"""
        import threading
        taken = threading.Event()
        def take():
            alloc(6 * GiB); taken.set()
            if {thread_lives}: threading.Event().wait()
        threading.Thread(target=take, daemon=True).start()
        taken.wait(); wait_sampled()
        subprocess.run({python("alloc(2 * GiB); wait_sampled()")})
    """)
    truth = 8 * GiB + 2 * CONTEXT_BYTES
    assert bounds(result.gpu) == ("process", truth, truth)


def test_a_sandbox_that_was_empty_is_the_program_with_a_warning(machine):
    result = machine(pids="sandbox").run(f"for _ in range(2): subprocess.run({python(TAKE)})", "--budget=2G")
    assert (result.code, bounds(result.gpu), result.warnings) == (0, ("inferred", TRUTH, TRUTH), {"whole_sandbox"})


def test_one_that_was_in_use_leaves_the_cards_growth(machine):
    here = machine(pids="sandbox")
    here.driver.spawn().alloc(4 * GiB)
    result = here.run(TAKE, "--budget=2G")
    assert (result.code, result.gpu["method"], result.gpu["peak_bytes"]) == (122, "device_delta", TRUTH)


def test_blocks_do_not_keep_looking_for_a_pid_that_no_list_has(machine):
    here = machine(pids="sandbox")
    here.driver.spawn().alloc(GiB)
    here.script("""
        with vramark.measure(): pass
        for _ in range(200):
            with vramark.measure(): alloc(2 * MiB)
    """)
    assert here.driver.calls().lists < 50
