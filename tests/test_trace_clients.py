"""The tracer, driven by clients that we did not write, against the simulator's truth."""

import functools
import os
import subprocess
import sys
import textwrap

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB, libraries
from support import ROOT

CLIENTS = ROOT / "tests" / "clients"
BUILT = libraries.TARGET / "clients"
PRELUDE = f"import sys; sys.path.insert(0, {str(CLIENTS)!r})\nfrom toolbox import *\nuse(0)\n"
#: How every client exits at CUDA's out-of-memory.
REFUSED = 42
#: Odd sizes, so that any rounding shows.
HELD, BRIEF = 100 * MiB + 1, 3 * GiB + 7


@functools.cache
def command(client):
    if client == "cudarc":
        manifest = CLIENTS / "cudarc" / "Cargo.toml"
        cargo = ["cargo", "build", "--quiet", "--locked", "--manifest-path", manifest, "--target-dir", BUILT]
        subprocess.run(cargo, check=True)
        return [BUILT / "debug" / "cudarc-client"]
    if client == "linked":
        BUILT.mkdir(parents=True, exist_ok=True)
        # Tests that run side by side must not write each other's program.
        program, driver = BUILT / f"linked-{os.environ.get('PYTEST_XDIST_WORKER')}", libraries.folder("cuda")
        subprocess.run(["cc", "-o", program, CLIENTS / "linked.c", f"-L{driver}", "-l:libcuda.so.1"], check=True)
        return [program]
    return [sys.executable, CLIENTS / f"with_{client}.py"]


def program(code):
    return PRELUDE + textwrap.dedent(code)


def assert_exact(here, result, allocated, gpu=0, contexts=1):
    assert result.code == 0, result.err
    truth = sum(here.driver.peaks(gpu).values())
    assert truth == allocated + contexts * CONTEXT_BYTES, "the test expects what the simulator did not do"
    [seen] = [each for each in result.summary["gpus"] if each["uuid"] == here.driver.uuid(gpu)]
    assert (seen["method"], seen["traced_peak_bytes"], seen["peak_bytes"]) == ("traced", allocated, truth)


every_client = pytest.mark.parametrize("client", ["bindings", "core", "numba", "cudarc", "linked"])


@every_client
def test_the_peak_is_exact_even_for_memory_freed_at_once(machine, client):
    here = machine()
    result = here.run([*command(client), str(HELD), str(BRIEF)], "--trace")
    assert_exact(here, result, HELD + BRIEF)
    [pid] = here.driver.peaks()
    assert {each["pid"] for each in result.gpu["largest_allocations"]} == {pid}


@every_client
def test_a_limit_refuses_what_goes_past_it(machine, client):
    here = machine()
    result = here.run([*command(client), str(HELD), str(BRIEF)], "--limit", "2G")
    assert result.code == REFUSED, result.err
    [(pid, truth)] = here.driver.peaks().items()
    assert truth == HELD + CONTEXT_BYTES == result.gpu["peak_bytes"]
    assert {(each["bytes"], each["pid"]) for each in result.gpu["refusals"]} == {(BRIEF, pid)}


@every_client
def test_a_limit_allows_its_last_byte(machine, client):
    here = machine()
    room = 2 * GiB - CONTEXT_BYTES
    result = here.run([*command(client), str(HELD), str(room - HELD)], "--limit", "2G")
    assert_exact(here, result, room)
    assert not result.gpu["refusals"]


# Each program ends on its peak where it can, so that memory wrongly kept or wrongly dropped before then shows.
PROGRAMS = {
    "pitched rows count with their padding": (
        1024 * 1000,
        "ok(cu.cuMemFree(ok(cu.cuMemAllocPitch(513, 1000, 4))[0])); spike(1000)",
    ),
    "failed calls count for nothing": (
        GiB + MiB,
        """
        held = ok(cu.cuMemAlloc(GiB))
        assert cu.cuMemAlloc(30 * GiB)[0] and cu.cuMemAllocAsync(30 * GiB, 0)[0] and cu.cuMemFree(int(held) + 1)[0]
        spike(MiB)
        """,
    ),
    "arrays": (
        1000 * 4 + 640 * 480 * 4 * 2 + 30 * 20 * 10 * 2,
        """
        ok(cu.cuArrayDestroy(ok(cu.cuArrayCreate(flat(512, 512)))))
        ok(cu.cuArrayCreate(flat(1000, 0)))
        ok(cu.cuArrayCreate(flat(640, 480, 4, "HALF")))
        ok(cu.cuArray3DCreate(solid(30, 20, 10, 2, "UNSIGNED_INT8")))
        """,
    ),
    "mipmap levels halve each side down to one": (
        4 * (64 * 4 + 32 * 2 + 16 + 8),
        """
        ok(cu.cuMipmappedArrayDestroy(ok(cu.cuMipmappedArrayCreate(solid(4, 4, 4), 3))))
        ok(cu.cuMipmappedArrayCreate(solid(64, 4, 0), 4))
        """,
    ),
    "layers stay whole, sparse arrays take nothing, and YUV goes by its sampling": (
        4 * 6 * (8 * 8 + 4 * 4) + 640 * 480 * 3 // 2,
        """
        ok(cu.cuMipmappedArrayCreate(solid(8, 8, 6, flags=cu.CUDA_ARRAY3D_LAYERED), 2))
        ok(cu.cuArray3DCreate(solid(512, 512, 512, flags=cu.CUDA_ARRAY3D_SPARSE)))
        ok(cu.cuArrayCreate(flat(640, 480, 3, "NV12")))
        """,
    ),
    "a pool keeps freed memory": (3 * GiB, "pooled_spike(GiB); spike(2 * GiB)"),
    "a pool uses freed memory again": (2 * GiB, "pooled_spike(GiB); pooled_spike(2 * GiB); pooled_spike(GiB)"),
    "a context synchronise empties a pool": (2 * GiB, "pooled_spike(GiB); ok(cu.cuCtxSynchronize()); spike(2 * GiB)"),
    "a stream synchronise stops at the threshold": (
        2 * GiB + 256 * MiB,
        """
        stream = new_stream()
        set_threshold(ok(cu.cuDeviceGetDefaultMemPool(0)), 256 * MiB)
        pooled_spike(GiB, stream)
        ok(cu.cuStreamSynchronize(stream))
        spike(2 * GiB)
        """,
    ),
    "an event synchronise empties a pool": (
        2 * GiB,
        """
        event = ok(cu.cuEventCreate(0))
        pooled_spike(GiB)
        ok(cu.cuEventRecord(event, 0)); ok(cu.cuEventSynchronize(event))
        spike(2 * GiB)
        """,
    ),
    "a trim shrinks a pool": (
        2 * GiB + MiB,
        "pooled_spike(GiB); ok(cu.cuMemPoolTrimTo(ok(cu.cuDeviceGetMemPool(0)), MiB)); spike(2 * GiB)",
    ),
    "either free call takes either pointer": (
        3 * GiB,
        """
        ok(cu.cuMemFreeAsync(ok(cu.cuMemAlloc(GiB)), 0))
        ok(cu.cuMemFree(ok(cu.cuMemAllocAsync(GiB, 0))))
        ok(cu.cuMemAllocAsync(GiB, 0))
        spike(2 * GiB)
        """,
    ),
    "the current pool can be replaced": (
        3 * GiB,
        "pooled_spike(GiB); ok(cu.cuDeviceSetMemPool(0, new_pool())); pooled_spike(2 * GiB)",
    ),
    "a destroyed pool stays while it has allocations": (
        3 * GiB,
        """
        pool = new_pool()
        ok(cu.cuMemAllocFromPoolAsync(GiB, pool, 0)); ok(cu.cuMemPoolDestroy(pool))
        spike(2 * GiB)
        """,
    ),
    "a destroyed pool goes with its last allocation": (
        2 * GiB,
        """
        pool = new_pool()
        address = ok(cu.cuMemAllocFromPoolAsync(GiB, pool, 0))
        ok(cu.cuMemPoolDestroy(pool)); ok(cu.cuMemFreeAsync(address, 0))
        spike(2 * GiB)
        """,
    ),
    "host and managed pools take nothing": (
        MiB,
        """
        for pool in [new_pool(HOST), default_pool(HOST), new_pool(0, "MANAGED")]:
            ok(cu.cuMemAllocFromPoolAsync(GiB, pool, 0))
        spike(MiB)
        """,
    ),
    "virtual memory outlives its release while mapped": (
        3 * GiB,
        """
        handle = create(GiB)
        ok(cu.cuMemMap(reserve(64 * GiB), GiB, 0, handle, 0)); ok(cu.cuMemRelease(handle))
        spike(2 * GiB)
        """,
    ),
    "virtual memory outlives its mapping while held": (
        3 * GiB,
        """
        start = reserve(GiB)
        ok(cu.cuMemMap(start, GiB, 0, create(GiB), 0)); ok(cu.cuMemUnmap(start, GiB))
        spike(2 * GiB)
        """,
    ),
    "one unmap covers many maps": (
        5 * GiB,
        """
        start = reserve(4 * GiB)
        for number in range(4):
            handle = create(GiB)
            ok(cu.cuMemMap(start + number * GiB, GiB, 0, handle, 0)); ok(cu.cuMemRelease(handle))
        ok(cu.cuMemUnmap(start + GiB, 3 * GiB))
        spike(4 * GiB)
        """,
    ),
    "memory mapped twice counts once": (
        3 * GiB,
        """
        start, handle = reserve(2 * GiB), create(GiB)
        ok(cu.cuMemMap(start, GiB, 0, handle, 0)); ok(cu.cuMemMap(start + GiB, GiB, 0, handle, 0))
        ok(cu.cuMemRelease(handle)); ok(cu.cuMemUnmap(start, GiB))
        spike(2 * GiB)
        """,
    ),
    "a retained handle keeps virtual memory": (
        3 * GiB,
        """
        start, handle = reserve(GiB), create(GiB)
        ok(cu.cuMemMap(start, GiB, 0, handle, 0)); ok(cu.cuMemRetainAllocationHandle(start + MiB))
        ok(cu.cuMemRelease(handle)); ok(cu.cuMemUnmap(start, GiB))
        spike(2 * GiB)
        """,
    ),
    "virtual memory on the host takes nothing": (MiB, "create(GiB, HOST); spike(MiB)"),
    "a graph that never runs takes nothing": (
        MiB,
        """
        with capture(stream := new_stream()):
            pooled_spike(GiB, stream)
        spike(MiB)
        """,
    ),
    "a graph keeps its memory after it has run": (
        3 * GiB,
        """
        with capture(stream := new_stream()) as made:
            pooled_spike(GiB, stream); pooled_spike(GiB, stream)
        for _ in range(2):
            ok(cu.cuGraphLaunch(made[0], stream)); ok(cu.cuStreamSynchronize(stream))
        spike(2 * GiB)
        """,
    ),
    "an upload takes a graph's memory": (GiB, "ok(cu.cuGraphUpload(graph_of_one_node(GiB)[0], 0))"),
    "so does an instantiation that uploads": (GiB, "graph_of_one_node(GiB, uploaded=True)"),
    "a trim returns the graph memory that was freed": (
        5 * GiB,
        """
        (first, address), (second, _) = graph_of_one_node(2 * GiB), graph_of_one_node(GiB)
        ok(cu.cuGraphLaunch(first, 0)); ok(cu.cuGraphLaunch(second, 0))
        ok(cu.cuMemFree(address)); ok(cu.cuDeviceGraphMemTrim(0))
        spike(4 * GiB)
        """,
    ),
    "other streams can allocate during a capture": (
        3 * GiB,
        """
        captured, other = new_stream(), new_stream()
        with capture(captured):
            pooled_spike(GiB, other); create(2 * GiB); pooled_spike(8 * GiB, captured)
        """,
    ),
    "a relaxed capture allows plain memory": (
        3 * GiB,
        """
        pooled_spike(GiB)
        with capture(new_stream(), RELAXED):
            spike(2 * GiB)
        """,
    ),
    "only the last release ends a context": (
        3 * GiB,
        "use(0); ok(cu.cuMemAlloc(GiB)); ok(cu.cuDevicePrimaryCtxRelease(0)); spike(2 * GiB)",
    ),
    **{
        f"{ending} frees all but pools and virtual memory": (
            7 * GiB,
            f"""
            ok(cu.cuMemAlloc(GiB)); ok(cu.cuArrayCreate(flat(512, 512))); ok(cu.cuMemAllocManaged(GiB, 1))
            ok(cu.cuMemAllocAsync(GiB, 0)); create(2 * GiB)
            ok(cu.{ending}(0)); use(0)
            spike(4 * GiB)
            """,
        )
        for ending in ["cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset"]
    },
    "a destroyed context frees only its own": (
        5 * GiB,
        """
        ok(cu.cuMemAlloc(GiB))
        context = ok(cu.cuCtxCreate(None, 0, 0))
        ok(cu.cuMemAlloc(2 * GiB)); ok(cu.cuCtxDestroy(context))
        spike(4 * GiB)
        """,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kind_of_memory(machine, name):
    here, (allocated, code) = machine(), PROGRAMS[name]
    assert_exact(here, here.run(program(code), "--trace"), allocated)


@pytest.mark.parametrize("name", ["a stream synchronise stops at the threshold", "a pool keeps freed memory"])
def test_per_thread_default_streams(machine, name):
    here, (allocated, code) = machine(), PROGRAMS[name]
    result = here.run(program(code), "--trace", env={"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": "1"})
    assert_exact(here, result, allocated)


def test_a_capture_of_the_per_thread_default_stream(machine):
    here, code = machine(), "with capture(0): pooled_spike(GiB)\nspike(MiB)"
    assert_exact(here, here.run(program(code), "--trace", env={"CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": "1"}), MiB)


def test_each_context_has_its_overhead(machine):
    here = machine()
    assert_exact(here, here.run(program("ok(cu.cuCtxCreate(None, 0, 0)); spike(GiB)"), "--trace"), GiB, contexts=2)


def test_only_the_last_detach_ends_a_context(machine):
    here = machine()
    code = """
        import ctypes
        context = ctypes.c_void_p(int(ok(cu.cuCtxCreate(None, 0, 0))))
        ok(cu.cuMemAlloc(2 * GiB)); call("cuCtxAttach", ctypes.byref(context), 0)
        call("cuCtxDetach", context); spike(3 * GiB)
        call("cuCtxDetach", context); spike(4 * GiB)
    """
    assert_exact(here, here.run(program(code), "--trace"), 5 * GiB, contexts=2)


def test_memory_goes_to_the_gpu_of_its_stream_pool_or_location(machine):
    here = machine(gpus=2)
    code = """
        stream = new_stream()
        use(1)
        pooled_spike(GiB, stream); ok(cu.cuMemAllocFromPoolAsync(2 * GiB, new_pool(0), 0)); create(4 * GiB, 0)
        ok(cu.cuGraphLaunch(graph_of_one_node(8 * GiB, 0)[0], stream))
        spike(MiB)
    """
    result = here.run(program(code), "--trace", env={"CUDA_VISIBLE_DEVICES": "1,0"})
    assert_exact(here, result, 15 * GiB, gpu=1)
    assert_exact(here, result, MiB, gpu=0)


def test_managed_memory_is_reported_apart(machine):
    here = machine()
    code = """
        ok(cu.cuMemFree(ok(cu.cuMemAllocManaged(GiB, 1))))
        ok(cu.cuMemAllocManaged(2 * GiB, 1)); ok(cu.cuDevicePrimaryCtxReset(0)); use(0)
        ok(cu.cuMemAllocManaged(2 * GiB, 1)); ok(cu.cuMemAllocFromPoolAsync(GiB, default_pool(0, "MANAGED"), 0))
        spike(MiB)
    """
    result = here.run(program(code), "--trace")
    assert_exact(here, result, MiB)
    assert result.gpu["managed_peak_bytes"] == 3 * GiB


def test_shared_memory_is_charged_to_its_exporter(machine):
    here = machine()
    importer = program("""
        import ctypes
        handle = cu.CUipcMemHandle()
        ctypes.memmove(handle.getPtr(), sys.stdin.buffer.read(), 64)
        address = ok(cu.cuIpcOpenMemHandle(handle, 1))
        spike(MiB); ok(cu.cuIpcCloseMemHandle(address))
    """)
    exporter = f"""
        import ctypes
        handle = ok(cu.cuIpcGetMemHandle(ok(cu.cuMemAlloc(GiB))))
        subprocess.run([sys.executable, "-c", {importer!r}], input=ctypes.string_at(handle.getPtr(), 64), check=True)
    """
    assert_exact(here, here.run(program(exporter), "--trace"), GiB + MiB, contexts=2)


def test_the_largest_allocations_are_those_alive_at_the_peak(machine):
    code = "spike(5 * GiB); ok(cu.cuMemAlloc(GiB)); create(2 * GiB); spike(3 * GiB); spike(MiB)"
    largest = machine().run(program(code), "--trace").gpu["largest_allocations"]
    assert [each["bytes"] for each in largest] == [3 * GiB, 2 * GiB, GiB]


@pytest.mark.parametrize(
    "attempt",
    [
        "ok(cu.cuMemAllocPitch(1, 2 * MiB, 4))",
        "ok(cu.cuArrayCreate(flat(16 * KiB, 16 * KiB)))",
        "ok(cu.cuMipmappedArrayCreate(solid(1024, 1024, 256), 2))",
        "pooled_spike(GiB)",
        "ok(cu.cuMemAllocFromPoolAsync(GiB, new_pool(), 0))",
        "create(GiB)",
        "ok(cu.cuGraphLaunch(graph_of_one_node(GiB)[0], 0))",
        "graph_of_one_node(GiB, uploaded=True)",
    ],
)
def test_a_limit_refuses_each_kind_and_leaves_the_room_usable(machine, attempt):
    code = f"""
        ok(cu.cuMemAlloc(GiB))
        try:
            {attempt}
        except OutOfMemory:
            spike({GiB - CONTEXT_BYTES})
        else:
            sys.exit("it was allowed")
    """
    result = machine().run(program(code), "--limit", "2G")
    assert result.code == 0, result.err
    assert (len(result.gpu["refusals"]), result.gpu["peak_bytes"]) == (1, 2 * GiB)


def test_a_limit_allows_what_takes_no_more_of_the_card(machine):
    here = machine()
    code = """
        for _ in range(3):
            pooled_spike(GiB)
        create(4 * GiB, HOST); ok(cu.cuMemAllocFromPoolAsync(4 * GiB, new_pool(HOST), 0))
    """
    assert_exact(here, here.run(program(code), "--limit", "2G"), GiB)


def test_a_limit_shows_a_smaller_card(machine):
    code = f"""
        ok(cu.cuMemAlloc(GiB))
        assert ok(cu.cuDeviceTotalMem(0)) == 2 * GiB
        assert ok(cu.cuMemGetInfo()) == [{GiB - CONTEXT_BYTES}, 2 * GiB]
    """
    result = machine().run(program(code), "--limit", "2G")
    assert result.code == 0, result.err


def test_smaller_allocations_move_up_when_larger_ones_go(machine):
    code = """
        held = [ok(cu.cuMemAlloc(size * MiB)) for size in [*range(1, 31), 5, 5]]
        for address in [*held[8:30], held[0], held[-1]]: ok(cu.cuMemFree(address))
        spike(GiB)
    """
    largest = [each["bytes"] // MiB for each in machine().run(program(code), "--trace").gpu["largest_allocations"]]
    assert len(largest) > 4 and largest == [1024, 8, 7, 6, 5, 5, 4, 3, 2][: len(largest)]
