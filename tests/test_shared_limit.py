"""Threads and processes that allocate at the same moment under one `--limit`."""

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB

WORKERS = 3
PIECE = 256 * MiB


def contend(here, sizes, pieces):
    """Each worker has a thread for each size, which keeps taking and freeing it. The limit has room for `pieces`."""
    program = f"""
        import contextlib, multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        processes = multiprocessing.get_context("fork")
        barrier = processes.Barrier({WORKERS}, timeout=30)
        def repeat(size):
            for _ in range(5000):
                with contextlib.suppress(CudaError): free(alloc(size))
        def work():
            context(); barrier.wait()
            list(ThreadPoolExecutor().map(repeat, {sizes}))
            barrier.wait()
        workers = [processes.Process(target=work) for _ in range({WORKERS})]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
        sys.exit(any(worker.exitcode for worker in workers))
    """
    result = here.run(program, f"--limit={(WORKERS * CONTEXT_BYTES + pieces * PIECE) // MiB}MiB")
    assert result.code == 0, result.err
    return result.gpu


@pytest.mark.parametrize("pids", ["local", "host"])
def test_nothing_is_refused_while_everything_fits(machine, pids):
    assert contend(machine(pids=pids), [PIECE], pieces=WORKERS)["refusals"] == []


def test_a_request_that_can_never_fit_takes_no_room_from_others(machine):
    refusals = contend(machine(), [20 * GiB, PIECE], pieces=2 * WORKERS)["refusals"]
    assert {each["bytes"] for each in refusals} == {20 * GiB}


def test_those_that_compete_for_the_last_room_stay_within_the_limit(machine):
    gpu = contend(machine(), [PIECE, PIECE], pieces=1)
    assert (gpu["traced_peak_bytes"], gpu["peak_bytes"]) == (PIECE, WORKERS * CONTEXT_BYTES + PIECE)
