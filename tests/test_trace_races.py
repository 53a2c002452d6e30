"""Memory that is given back while another thread or process allocates. Each race is staged inside a driver call."""

import textwrap

import pytest

from simdriver import CONTEXT_BYTES, MiB
from support import ROOT, python

PRELUDE = f"""
from concurrent.futures import ThreadPoolExecutor, wait
sys.path.insert(0, {str(ROOT / "tests" / "clients")!r})
from toolbox import *
context()
threads = ThreadPoolExecutor(initializer=context)

def in_a_thread(work): return lambda: threads.submit(work).result()
def take_and_free(): free(alloc(512 * MiB))
def mapped():
    handle, address = create(GiB), reserve(GiB)
    ok(cu.cuMemMap(address, GiB, 0, handle, 0))
    return handle, address
"""

# Each takes 1 GiB, and has the call that gives it back with that call's arguments.
WAYS = {
    "plain": ("arguments = [alloc(GiB)]", "cuMemFree"),
    "plain, freed in a stream": ("arguments = [alloc(GiB), 0]", "cuMemFreeAsync"),
    "array": ("arguments = [ok(cu.cuArray3DCreate(solid(1024, 1024, 256)))]", "cuArrayDestroy"),
    "released": ("arguments = [create(GiB)]", "cuMemRelease"),
    "unmapped": ("handle, at = mapped(); ok(cu.cuMemRelease(handle)); arguments = [at, GiB]", "cuMemUnmap"),
    "synchronised": ("pooled_spike(GiB); arguments = [0]", "cuStreamSynchronize"),
    "trimmed": (
        "set_threshold(default_pool(0), 8 * GiB); pooled_spike(GiB); arguments = [default_pool(0), 0]",
        "cuMemPoolTrimTo",
    ),
    "pool destroyed": (
        "pool = new_pool(); free(int(ok(cu.cuMemAllocFromPoolAsync(GiB, pool, 0)))); arguments = [pool]",
        "cuMemPoolDestroy",
    ),
    "last of a destroyed pool": (
        "pool = new_pool(); arguments = [ok(cu.cuMemAllocFromPoolAsync(GiB, pool, 0)), 0]; cu.cuMemPoolDestroy(pool)",
        "cuMemFreeAsync",
    ),
    "graph": (
        "graph, at = graph_of_one_node(GiB); ok(cu.cuGraphLaunch(graph, 0)); free(at); arguments = [0]",
        "cuDeviceGraphMemTrim",
    ),
    "context": (
        f"arguments = [ok(cu.cuCtxCreate(None, 0, 0))]; ok(cu.cuMemAlloc(GiB - {CONTEXT_BYTES}))",
        "cuCtxDestroy",
    ),
}
# A process's other threads wait while it destroys a pool.
WAYS_BESIDE_THREADS = [way for way in WAYS if way != "pool destroyed"]


def staged(way, interruption, setup=""):
    take, name = WAYS[way]
    return (
        f"{PRELUDE}{textwrap.dedent(setup)}\n{take}\ninterrupt({name!r}, {interruption})\nok(cu.{name}(*arguments))\n"
    )


def traced(here, program, *flags):
    """The peak, its upper bound and the truth, in MiB beside one context."""
    result = here.run(program, "--trace", *flags)
    assert result.code == 0 and "Traceback" not in result.err, result.err
    figures = result.gpu["peak_bytes"], result.gpu["peak_at_most_bytes"], max(here.driver.peaks().values())
    return tuple((figure - CONTEXT_BYTES) // MiB for figure in figures)


@pytest.fixture
def here(machine):
    """Its lists are empty, so that they cannot make up for the tracer."""
    return machine(pids="empty")


@pytest.mark.parametrize("way", WAYS_BESIDE_THREADS)
def test_the_upper_bound_has_what_the_driver_has_yet_to_free(here, way):
    peak, at_most, truth = traced(here, staged(way, "before=in_a_thread(take_and_free)"), "--interval=10s")
    assert 1024 <= peak <= truth == at_most == 1536


@pytest.mark.parametrize("way", WAYS_BESIDE_THREADS)
def test_the_peak_leaves_out_what_the_driver_has_freed(here, way):
    peak, _, truth = traced(here, staged(way, "after=in_a_thread(take_and_free)"))
    assert peak == truth == 1024


@pytest.mark.parametrize("way", WAYS)
def test_the_peak_leaves_out_what_the_driver_has_freed_for_another_process(here, way):
    sibling = python("context(); print(flush=True); input(); free(alloc(512 * MiB))")
    setup = f"""
        sibling = subprocess.Popen({sibling!r}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        sibling.stdout.readline()
    """
    peak, _, _ = traced(here, staged(way, "after=lambda: sibling.communicate(b'go')", setup))
    assert peak == 1024 + CONTEXT_BYTES // MiB


LIMIT = f"--limit={CONTEXT_BYTES // MiB + 1024}MiB"
# The request may be refused or may wait. If it is still waiting after a while, the call that it waits for goes on.
CONTEND = "def contend(): wait([threads.submit(lambda: free(alloc(512 * MiB)))], timeout=0.3)\n"


@pytest.mark.parametrize("way", WAYS)
def test_room_under_a_limit_stays_taken_until_the_driver_has_freed_it(here, way):
    assert traced(here, staged(way, "before=contend", CONTEND), LIMIT) == (1024, 1024, 1024)


def test_virtual_memory_keeps_its_room_until_both_the_release_and_the_unmap_are_made(here):
    program = """
        handle, at = mapped()
        interrupt("cuMemRelease", before=lambda: (in_a_thread(lambda: ok(cu.cuMemUnmap(at, GiB)))(), contend()))
        ok(cu.cuMemRelease(handle))
    """
    assert traced(here, PRELUDE + CONTEND + textwrap.dedent(program), LIMIT) == (1024, 1024, 1024)


def test_spare_bytes_that_a_request_counts_on_keep_their_room_through_a_trim(here):
    program = """
        pooled_spike(GiB)
        def trim_and_take():
            ok(cu.cuStreamSynchronize(0))
            cu.cuMemAlloc(512 * MiB)
        interrupt("cuMemAllocAsync", before=in_a_thread(trim_and_take))
        ok(cu.cuMemAllocAsync(GiB, 0))
    """
    assert traced(here, PRELUDE + textwrap.dedent(program), LIMIT) == (1024, 1024, 1024)


def test_spare_bytes_that_are_trimmed_during_a_check_are_not_taken_off_the_overhead(machine):
    program = """
        spike(896 * MiB); pooled_spike(256 * MiB)
        # The request waits for vramark to check the overhead.
        os.kill(os.getppid(), signal.SIGSTOP)
        request = threads.submit(lambda: ok(cu.cuMemAllocAsync(960 * MiB, 0)))
        wait([request], timeout=0.3)
        ok(cu.cuStreamSynchronize(0))
        os.kill(os.getppid(), signal.SIGCONT)
        request.result()
        assert cu.cuMemAllocAsync(192 * MiB, 0)[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    """
    assert traced(machine(), PRELUDE + textwrap.dedent(program), LIMIT) == (960, 960, 960)


def test_the_upper_bound_has_what_the_driver_has_given_and_not_yet_returned(here):
    program = """
        first = alloc(GiB)
        interrupt("cuMemAlloc", after=in_a_thread(lambda: free(first)))
        alloc(512 * MiB)
    """
    peak, at_most, truth = traced(here, PRELUDE + textwrap.dedent(program), "--interval=10s")
    assert 1024 <= peak <= truth == at_most == 1536


def test_an_address_that_is_given_out_again_at_once_stays_counted(here):
    program = """
        first, again = alloc(GiB), []
        interrupt("cuMemFree", after=in_a_thread(lambda: again.append(alloc(768 * MiB))))
        free(first)
        assert again == [first]
        alloc(2 * GiB)
    """
    assert traced(here, PRELUDE + textwrap.dedent(program)) == (2816, 2816, 2816)


def test_a_pool_that_keeps_its_memory_counts_in_full_during_a_wait(here):
    program = """
        set_threshold(default_pool(0), 8 * GiB); pooled_spike(GiB)
        interrupt("cuStreamSynchronize", after=in_a_thread(take_and_free))
        ok(cu.cuStreamSynchronize(0))
    """
    assert traced(here, PRELUDE + textwrap.dedent(program)) == (1536, 1536, 1536)


def test_a_block_has_the_upper_bound_too(here):
    program = """
        import vramark
        with vramark.measure("step", interval=10):
            first = alloc(GiB)
            interrupt("cuMemFree", before=in_a_thread(take_and_free))
            free(first)
    """
    (phase,) = here.run(PRELUDE + textwrap.dedent(program), "--trace", "--interval=10s").summary["phases"]
    assert phase["peak_at_most_bytes"] == CONTEXT_BYTES + 1536 * MiB


@pytest.mark.parametrize("limit", [None, 700])
def test_eight_threads_that_allocate_and_free(machine, limit):
    program = """
        def repeat(_):
            for _ in range(3000):
                code, address = cu.cuMemAlloc(128 * MiB)
                if not code: ok(cu.cuMemFree(address))
        list(ThreadPoolExecutor(8, initializer=context).map(repeat, range(8)))
    """
    flags = [f"--limit={limit}MiB"] if limit else []
    peak, at_most, truth = traced(machine(), PRELUDE + textwrap.dedent(program), *flags)
    assert peak <= truth <= at_most <= (limit - CONTEXT_BYTES // MiB if limit else 8 * 128)


def test_threads_that_use_every_kind_of_memory_keep_the_limit_and_leave_nothing_behind(machine):
    program = """
        import contextlib, random
        def pooled(size): pooled_spike(size); ok(cu.cuStreamSynchronize(0))
        def own_pool(size):
            pool = new_pool()
            try: address = ok(cu.cuMemAllocFromPoolAsync(size, pool, 0))
            finally: ok(cu.cuMemPoolDestroy(pool))
            ok(cu.cuMemFreeAsync(address, 0))
        def virtual(size): ok(cu.cuMemRelease(create(size)))
        def repeat(seed):
            chance = random.Random(seed)
            for _ in range(1500):
                with contextlib.suppress(OutOfMemory):
                    chance.choice([spike, pooled, own_pool, virtual])(chance.randint(1, 4) * 64 * MiB)
        list(ThreadPoolExecutor(8, initializer=context).map(repeat, range(8)))
        ok(cu.cuStreamSynchronize(0))
        spike(512 * MiB)
    """
    limit = f"--limit={CONTEXT_BYTES // MiB + 512}MiB"
    assert traced(machine(), PRELUDE + textwrap.dedent(program), limit) == (512, 512, 512)
