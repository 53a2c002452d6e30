"""The pauses in which a traced process has its late overhead measured."""

import signal

import psutil
import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import python, step, until


@pytest.mark.parametrize("spare", [0, 150])
def test_a_child_that_leaves_without_finalisers_has_its_late_overhead_seen(machine, spare):
    here = machine(module_bytes=150 * MiB)
    result = here.run("alloc(GiB); load_kernels(); os._exit(0)", f"--limit={1324 + spare}MiB", "--interval=1h")
    assert (result.code, result.gpu["peak_bytes"]) == (0 if spare else 125, 1474 * MiB)


def test_overhead_that_comes_just_before_a_free_is_in_the_peak(machine):
    code = "address = alloc(GiB); load_kernels(); free(address)"
    result = machine(module_bytes=150 * MiB).run(code, "--trace", "--interval=1h", "--budget=1400MiB")
    assert result.code != 0 and result.gpu["peak_at_most_bytes"] == 1474 * MiB


def test_small_steps_cost_few_pauses(machine):
    here = machine()
    here.run("for step in range(2000): free(alloc(MiB + step * 4096))", "--limit=1G", "--interval=1h")
    assert here.driver.calls().card_reads < 200


TWO_GROW = """
    import multiprocessing
    processes = multiprocessing.get_context("fork")
    barrier = processes.Barrier(2)
    def work(): alloc(GiB); barrier.wait(); load_kernels(); barrier.wait(); wait_sampled(listed=False); barrier.wait()
    workers = [processes.Process(target=work) for _ in range(2)]
    for worker in workers: worker.start()
    for worker in workers: worker.join()
"""


@pytest.mark.parametrize("pids", ["local", "host", "empty", "no_memory"])
def test_two_contexts_that_grow_late_pass_the_limit(machine, pids):
    result = machine(pids=pids, module_bytes=900 * MiB).run(TWO_GROW, "--limit=3G")
    assert (result.code, result.gpu["peak_at_most_bytes"]) == (125, 4448 * MiB)
    if pids in ("local", "host"):
        assert [process["peak_bytes"] for process in result.gpu["processes"]] == [2224 * MiB] * 2


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_siblings_check_does_not_stand_in_for_that_of_a_busy_process(machine, pids):
    program = f"""
        alloc(GiB)
        sibling = subprocess.Popen({python("context(); print(flush=True); input()")!r}, stdin=-1, stdout=-1)
        sibling.stdout.readline()
        for _ in range(100): free(alloc(MiB))
        load_kernels()
        os.write(sibling.stdin.fileno(), b"\\n")
        import contextlib
        while sibling.poll() is None:
            # Once the kernels have been counted, it is over the limit and is refused.
            with contextlib.suppress(CudaError): free(alloc(MiB))
    """
    result = machine(pids=pids, module_bytes=900 * MiB).run(program, "--limit=1800MiB", "--interval=1h")
    assert result.code == 125 and result.gpu["peak_at_most_bytes"] >= 2224 * MiB


def test_a_dead_process_that_lingers_is_not_taken_for_late_overhead(machine):
    code = f"for _ in range(3): subprocess.run({python('alloc(GiB)')!r}, check=True)"
    result = machine(pids="empty", linger=1.0).run(code, "--limit=1400MiB")
    assert (result.code, result.gpu["peak_at_most_bytes"]) == (0, 1324 * MiB)


def test_a_check_that_goes_unanswered_voids_the_limit(machine):
    here = machine()
    run = here.start_run(
        "address = alloc(GiB); print(flush=True); input(); free(address); print(flush=True)", "--limit=2G"
    )
    run.stdout.readline()
    run.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(run.pid).status() == "stopped")
    step(run)
    run.send_signal(signal.SIGCONT)
    result = here.finish(run)
    assert result.code == 125 and "not measured in time" in " ".join(result.err.split())


def start_together(here, works, *flags):
    """Workers make their contexts while vramark is stopped, so that one list shows them all for the first time."""
    program = f"""
        import multiprocessing
        processes = multiprocessing.get_context("fork")
        barrier = processes.Barrier({len(works)}, timeout=30)
        first_has_ended = processes.Event()
        def work(code):
            context(); barrier.wait(); exec(code); barrier.wait(); wait_sampled(); barrier.wait()
        workers = [processes.Process(target=work, args=[code]) for code in {works!r}]
        wait_sampled(listed=False); print(flush=True); input()
        for worker in workers: worker.start()
        workers[0].join(); first_has_ended.set()
        for worker in workers: worker.join()
        sys.exit(any(worker.exitcode for worker in workers))
    """
    run = here.start_run(program, *flags)
    run.stdout.readline()
    run.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(run.pid).status() == "stopped")
    print(file=run.stdin, flush=True)
    until(lambda: list(here.driver.peaks().values()) == [CONTEXT_BYTES] * len(works))
    run.send_signal(signal.SIGCONT)
    return here.finish(run)


@pytest.mark.parametrize("size", [256 * MiB, 4 * GiB])
@pytest.mark.parametrize("order", [1, -1])
def test_workers_that_start_together_in_a_container_are_not_charged_each_others_memory(machine, size, order):
    here, truth = machine(pids="host"), size + 2 * CONTEXT_BYTES
    result = start_together(here, [f"alloc({size})", "pass"][::order], f"--limit={truth // MiB}MiB")
    assert (result.code, result.gpu["peak_bytes"], result.gpu["peak_at_most_bytes"]) == (0, truth, truth)
    assert {each["pid"]: each["peak_bytes"] for each in result.gpu["processes"]} == here.driver.peaks()


@pytest.mark.parametrize("order", [1, -1])
def test_late_overhead_of_workers_that_cannot_be_told_apart_is_in_the_bound(machine, order):
    here, truth = machine(pids="host", module_bytes=900 * MiB), 2 * (GiB + CONTEXT_BYTES) + 900 * MiB
    both = "alloc(GiB); barrier.wait()"
    result = start_together(here, [f"{both}; load_kernels()", both][::order], "--limit=3G")
    assert (result.code, result.gpu["peak_at_most_bytes"]) == (125, truth)


def test_a_worker_that_has_ended_and_lingers_is_not_its_siblings_overhead(machine):
    here, truth = machine(pids="host", linger=5.0), 8 * GiB + 3 * CONTEXT_BYTES
    stay = "first_has_ended.wait(); wait_sampled(listed=False); os._exit(0)"
    large = "alloc(4 * GiB); barrier.wait()"
    works = [f"{large}; os._exit(0)", f"{large}; {stay}", f"barrier.wait(); {stay}"]
    result = start_together(here, works, f"--limit={truth // MiB}MiB")
    assert (result.code, result.gpu["peak_bytes"], result.gpu["peak_at_most_bytes"]) == (0, truth, truth)
