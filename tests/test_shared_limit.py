"""Threads and processes that allocate at the same moment under one `--limit`."""

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import python, until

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
    here = machine()
    gpu = contend(here, [PIECE, PIECE], pieces=1)
    assert max(here.driver.peaks().values()) == CONTEXT_BYTES + PIECE
    assert (gpu["traced_peak_bytes"], gpu["peak_bytes"]) == (PIECE, WORKERS * CONTEXT_BYTES + PIECE)


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_context_that_is_refused_takes_no_room_from_others(machine, pids):
    sibling = "import contextlib\nfor _ in range(10):\n    with contextlib.suppress(CudaError): context()"
    program = f"""
        free(alloc(64 * MiB))
        sibling = subprocess.Popen({python(sibling)!r})
        while sibling.poll() is None: free(alloc(64 * MiB))
    """
    result = machine(pids=pids).run(program, "--limit=500MiB")
    assert (result.code, result.gpu["peak_bytes"]) == (0, CONTEXT_BYTES + 64 * MiB)
    assert [each["bytes"] for each in result.gpu["refusals"]] == [CONTEXT_BYTES] * 10


@pytest.mark.parametrize("pieces", [1, 4])
def test_threads_that_share_a_pool_get_its_spare_bytes_once(machine, pieces):
    program = f"""
        import contextlib, ctypes
        from concurrent.futures import ThreadPoolExecutor
        def repeat(_):
            context()
            address = ctypes.c_uint64()
            for _ in range(3000):
                with contextlib.suppress(CudaError):
                    call("cuMemAllocAsync", ctypes.byref(address), ctypes.c_size_t({PIECE}), None)
                    call("cuMemFreeAsync", address, None)
        context()
        list(ThreadPoolExecutor(4).map(repeat, range(4)))
    """
    here, limit = machine(), CONTEXT_BYTES + pieces * PIECE
    result = here.run(program, f"--limit={limit // MiB}MiB")
    assert result.code == 0 and max(here.driver.peaks().values()) <= limit
    assert pieces == 1 or result.gpu["refusals"] == []


def test_a_process_that_hangs_in_an_allocation_and_keeps_another_out_voids_the_limit(machine):
    # The driver writes the address to a bad place, and the handler of that fault never returns.
    hang = f"""
        import ctypes
        context()
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGSEGV, libc.pause)
        call("cuMemAlloc_v2", ctypes.c_void_p(8), ctypes.c_size_t({PIECE}))
    """
    program = f"""
        sibling = subprocess.Popen({python(hang)!r})
        input()
        try: alloc({PIECE})
        except CudaError: sibling.kill()
    """
    here = machine()
    run = here.start_run(program, f"--limit={(2 * CONTEXT_BYTES + PIECE) // MiB}MiB")
    until(lambda: CONTEXT_BYTES + PIECE in here.driver.peaks().values())
    result = here.finish(run, stdin="\n")
    assert result.code == 125 and "stood still in the middle of an allocation" in " ".join(result.err.split())


THREADS_WITH_CONTEXTS = """
    import ctypes, threading
    from concurrent.futures import ThreadPoolExecutor
    call("cuInit", 0)
    barrier = threading.Barrier(4, timeout=30)
    def repeat(_):
        for _ in range(5):
            handle = ctypes.c_void_p()
            barrier.wait()
            try: call("cuCtxCreate_v2", ctypes.byref(handle), 0, 0)
            except CudaError: handle = None
            barrier.wait()
            if handle: call("cuCtxDestroy_v2", handle)
    list(ThreadPoolExecutor(4).map(repeat, range(4)))
"""


@pytest.mark.parametrize("pids", ["local", "empty"])
def test_contexts_that_threads_make_together_are_each_held_to_the_limit(machine, pids):
    result = machine(pids=pids).run(THREADS_WITH_CONTEXTS, "--limit=700MiB")
    assert (result.code, result.gpu["peak_bytes"]) == (0, 2 * CONTEXT_BYTES)
    assert [each["bytes"] for each in result.gpu["refusals"]] == [CONTEXT_BYTES] * 10
