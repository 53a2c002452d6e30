"""`--trace` and `--limit`: process trees, what escapes, and programs that must notice nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB, libraries
from support import ROOT, python, step

ESCAPE = "subprocess.run({}, env={{k: v for k, v in os.environ.items() if k != 'LD_PRELOAD'}})"


@pytest.mark.parametrize("pids", ["local", "host", "empty", "no_memory"])
def test_an_allocation_freed_at_once_is_exact_however_the_driver_lists(machine, pids):
    here = machine(pids=pids)
    here.driver.spawn().alloc(4 * GiB)
    result = here.run(
        "alloc(GiB); free(alloc(2 * GiB + 1)); alloc(MiB)", "--trace", "--budget", "4G", "-o", "run.jsonl"
    )
    gpu, truth = result.gpu, 3 * GiB + 1
    assert (result.code, result.warnings, gpu["method"], gpu["traced_peak_bytes"]) == (0, set(), "traced", truth)
    assert gpu["peak_bytes"] == gpu["peak_at_most_bytes"] == truth + CONTEXT_BYTES == truth + gpu["overhead_bytes"]
    assert [each["bytes"] for each in gpu["largest_allocations"]] == [2 * GiB + 1, GiB] and "█" in result.err
    assert here.vramark("report", "run.jsonl", "--json", "result.json").summary == result.summary


@pytest.mark.parametrize("pids", ["empty", "no_memory"])
@pytest.mark.parametrize("change", ["comes", "goes"])
def test_a_neighbour_that_moves_before_the_context_is_no_part_of_it(machine, pids, change):
    here = machine(pids=pids)
    neighbour = here.driver.spawn()
    address = neighbour.alloc(3 * GiB)
    run = here.start_run("print(flush=True); input(); wait_sampled(listed=False); alloc(GiB)", "--limit=2G")
    run.stdout.readline()
    neighbour.alloc(3 * GiB) if change == "comes" else neighbour.free(address)
    gpu = here.finish(run, "\n").gpu
    assert (gpu["traced_peak_bytes"], gpu["refusals"]) == (GiB, []) and gpu["peak_bytes"] >= GiB + CONTEXT_BYTES


def test_a_small_neighbour_with_a_host_pid_is_not_taken_for_the_context(machine):
    here = machine(pids="host")
    wait = "print(flush=True); input(); wait_sampled(listed=False, calls=300)\n"
    run = here.start_run(f"{wait}alloc(GiB)\n{wait}alloc(MiB)", "--limit=2G")
    run.stdout.readline()
    here.driver.set_process(4_000_077, 100 * MiB)
    step(run)
    here.driver.set_process(4_000_077, 6 * GiB)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["peak_bytes"]) == (0, GiB + MiB + CONTEXT_BYTES)


def test_processes_add_up_by_uuid_and_the_dead_leave(machine):
    held, killed = python("alloc(GiB); print(flush=True); input()"), python("alloc(4 * GiB); os.kill(os.getpid(), 9)")
    result = machine(gpus=2).run(
        f"""
        second = dict(env={{**os.environ, "CUDA_VISIBLE_DEVICES": "1"}})
        for _ in range(3): subprocess.run({killed}, **second)
        worker = subprocess.Popen({held}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **second)
        worker.stdout.readline()
        free(alloc(5 * GiB, 1)); worker.communicate(b"\\n")
        """,
        "--limit=7G",
    )
    first, second = result.summary["gpus"]
    assert (result.code, first["peak_bytes"], second["traced_peak_bytes"]) == (0, 0, 6 * GiB)
    assert second["peak_bytes"] == 6 * GiB + 2 * CONTEXT_BYTES and second["refusals"] == []
    assert second["processes"][0]["peak_bytes"] == 5 * GiB + CONTEXT_BYTES


def test_threads_and_forks(machine):
    result = machine().run(
        """
        from concurrent.futures import ThreadPoolExecutor
        alloc(GiB)
        list(ThreadPoolExecutor(8).map(lambda _: [free(alloc(MiB)) for _ in range(2000)], range(8)))
        if os.fork() == 0:
            try: alloc(GiB)
            finally: os._exit(0)
        os.wait()
        free(alloc(GiB))
        """,
        "--trace",
    )
    assert (result.code, result.gpu["traced_peak_bytes"]) == (0, 2 * GiB)


def test_a_limit_includes_the_context_and_tells_of_each_refusal(machine):
    here = machine()
    result = here.run(
        """
        import ctypes
        alloc(GiB)
        room, total = ctypes.c_size_t(), ctypes.c_size_t()
        call("cuMemGetInfo_v2", ctypes.byref(room), ctypes.byref(total))
        assert (room.value, total.value) == (724 * MiB, 2 * GiB)
        free(alloc(room.value))
        alloc(room.value + 1)
        """,
        "--limit=2G",
    )
    [refusal] = result.gpu["refusals"]
    assert (refusal["bytes"], refusal["held_bytes"], refusal["by"]) == (724 * MiB + 1, GiB + CONTEXT_BYTES, "limit")
    assert (result.code, result.gpu["peak_bytes"]) == (1, 2 * GiB) and "by the limit, with 1.29 GiB held" in result.err
    result = here.run("context()", "--limit=200M")
    assert result.code == 1 and "cuDevicePrimaryCtxRetain failed: out of memory" in result.err


@pytest.mark.parametrize("also", ["", "alloc(MiB);"])
def test_what_escapes_is_taken_from_the_driver_and_voids_a_limit(machine, also):
    here, program = machine(), also + ESCAPE.format(python("alloc(4 * GiB); wait_sampled()"))
    result = here.run(program, "--trace")
    assert result.gpu["peak_bytes"] >= 4 * GiB + CONTEXT_BYTES and (result.code, result.gpu["method"]) == (0, "process")
    assert "untraced_memory" in result.warnings
    result = here.run(program, "--limit=2G")
    assert result.code == 125 and "limit_not_enforced" in result.warnings


def test_a_tracer_without_its_counters_passes_calls_through(machine):
    program = python("alloc(4 * GiB); wait_sampled(); print('ran')")
    result = machine().run(["env", "VRAMARK_TRACE=/dev/null", *program], "--limit=1G")
    assert (result.code, result.out) == (125, "ran\n")


def test_programs_without_cuda_notice_nothing(machine):
    here = machine()
    (here.folder / "next.c").write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n"
        'int getpid(void) { return -((int (*)(void))dlsym(RTLD_NEXT, "getpid"))(); }\n'
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "next.so", "next.c"], cwd=here.folder, check=True)
    code = """
        import ctypes, numpy, ssl
        assert numpy.linalg.det(numpy.eye(3)) == 1 and not hasattr(ctypes.CDLL(None), "cuMemAlloc_v2")
        assert ctypes.CDLL("./next.so").getpid() == -os.getpid() and "libcuda" not in open("/proc/self/maps").read()
        print(os.environ["LD_PRELOAD"].split(":")[0], subprocess.check_output("echo a | tr a b", shell=True, text=True))
    """
    result = here.run(code, "--limit=1G", env={"LD_PRELOAD": "libm.so.6", "TMPDIR": str(here.folder)})
    assert (result.code, result.out.split()) == (0, ["libm.so.6", "b"]) and not list(here.folder.glob("vramark-*"))
    assert here.run([sys.executable, ROOT / "demo/infer.py"], "--trace").out.startswith("Ran 10 images")


def test_a_form_of_a_call_that_a_later_cuda_brings_is_left_alone(machine):
    here = machine()
    (here.folder / "later.c").write_text("""
        #include <string.h>
        static int known(void) { return 0; }
        static int later(void) { return 1; }
        void *forms[] = {known, later};
        int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, int *status) {
            *found = forms[version >= 13090 && !strcmp(name, "cuCtxCreate")];
            return 0;
        }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "libcuda.so.1", "later.c"], cwd=here.folder, check=True)
    code = """
        from ctypes import *
        driver, found = CDLL("libcuda.so.1"), c_void_p()
        for name, version in [(b"cuCtxCreate", 13000), (b"cuCtxCreate", 13090), (b"cuMemAlloc", 14000)]:
            driver.cuGetProcAddress_v2(name, byref(found), version, c_long(0), None)
            print("own" if found.value in (c_void_p * 2).in_dll(driver, "forms") else "hook")
    """
    result = here.run(["env", f"LD_LIBRARY_PATH={here.folder}", *python(code)], "--trace")
    assert result.out.split() == ["hook", "own", "hook"], result.err


@pytest.mark.skipif(not shutil.which("musl-gcc"), reason="it needs musl-gcc")
def test_a_musl_program_notices_nothing(machine):
    here = machine()
    (here.folder / "m.c").write_text(
        '#include <dlfcn.h>\nint main(void) { return dlsym(RTLD_DEFAULT, "puts") ? 7 : 1; }\n'
    )
    subprocess.run(["musl-gcc", "-o", "m", "m.c"], cwd=here.folder, check=True)
    assert here.run(["./m"], "--trace").code == 7


def test_the_library_goes_only_where_it_is_safe(machine, tmp_path):
    (tmp_path / "open/vramark").mkdir(parents=True)
    os.chmod(tmp_path / "open/vramark", 0o777)
    (tmp_path / "a b").mkdir()
    env = {
        "XDG_CACHE_HOME": str(tmp_path / "open"),
        "XDG_RUNTIME_DIR": str(tmp_path / "a:b"),
        "TMPDIR": str(tmp_path / "a b"),
    }
    result = machine().run(["echo", "ran"], "--trace", env=env)
    assert (
        (result.code, result.out) == (125, "")
        and "others could change" in result.err
        and "XDG_CACHE_HOME" in result.err
    )


def test_bench_is_traced_and_limited(machine):
    here = machine()
    (here.folder / "m.py").write_text(
        "from simdriver.client import *\ndef f(_, n): return lambda: free(alloc(n * GiB))"
    )
    result = here.vramark(
        "bench", "m.py:f", "--device=cuda", "--batch=1,4", "--runs=5", "--limit=2G", "--json=result.json"
    )
    fits, too_large = result.summary["results"]
    assert fits["steady_peak_bytes"] == GiB + CONTEXT_BYTES and too_large["error"]["code"] == "out_of_memory"


def loading(folder, library):
    """Code that loads a native library from where a framework keeps its own."""
    path = folder / library
    path.parent.mkdir()
    subprocess.run(["cc", "-shared", "-o", path, "-xc", os.devnull], check=True)
    return f"import ctypes; ctypes.CDLL({str(path)!r})\n"


@pytest.mark.parametrize("flags", [[], ["--trace"]])
@pytest.mark.parametrize(
    ("library", "share", "pieces", "setting"),
    [
        ("jaxlib/libjax_common.so", 0.75, 1, "PREALLOCATE"),
        ("vllm/_C.abi3.so", 0.9, 100, "memory-utilization"),
        ("tensorflow/libtensorflow_cc.so.2", 0.96, 1, "ALLOW_GROWTH"),
        ("jaxlib/libjax_common.so", 0.6, 1, None),
        ("torch/libtorch.so", 0.75, 1, None),
    ],
)
def test_preallocation_is_put_down_only_to_a_loaded_framework(machine, flags, library, share, pieces, setting):
    here = machine(pids="host")
    take = f"for _ in range({pieces}): alloc(int({share / pieces} * 24176 * MiB))"
    program = f"context(); wait_sampled()\n{loading(here.folder, library)}{take}\nwait_sampled(calls=300)"
    result = here.run(program, *flags)
    assert [setting in warning["message"] for warning in result.summary["warnings"]] == [True] * bool(setting)


def test_dead_processes_that_linger_do_not_add_up(machine):
    child = python("alloc(GiB); wait_sampled()")
    result = machine(linger=1.0).run(f"for _ in range(3): subprocess.run({child})", "--trace")
    assert (result.gpu["peak_bytes"], result.warnings) == (GiB + CONTEXT_BYTES, set())


@pytest.mark.parametrize("pids", ["local", "host", "empty"])
@pytest.mark.parametrize("size", [300 * MiB, 1200 * MiB])
def test_a_refused_context_is_neither_a_peak_nor_a_loophole(machine, pids, size):
    result = machine(pids=pids, context_bytes=size).run("context()", "--limit=100M")
    assert (result.gpu["peak_bytes"], result.gpu["processes"], result.warnings) == (0, [], {"out_of_memory"})
    assert [refusal["bytes"] for refusal in result.gpu["refusals"]] == [size]


def test_nor_is_a_second_process_that_is_refused_its_context(machine):
    result = machine().run(f"alloc(GiB); subprocess.run({python('context()')})", "--limit=1400M")
    assert (result.code, result.gpu["peak_bytes"], result.warnings) == (0, GiB + CONTEXT_BYTES, set())
    assert len(result.gpu["processes"]) == 1


def test_a_process_in_a_container_is_listed_once(machine):
    here = machine(pids="host")
    result = here.run("alloc(GiB); wait_sampled()", "--trace")
    assert {each["pid"]: each["peak_bytes"] for each in result.gpu["processes"]} == here.driver.peaks()


@pytest.mark.parametrize("pids", ["local", "host"])
@pytest.mark.parametrize(("at_once", "late"), [(900, 0), (300, 600), (300, 8000)])
def test_overhead_has_no_ceiling(machine, pids, at_once, late):
    here = machine(pids=pids, context_bytes=at_once * MiB, module_bytes=late * MiB)
    result = here.run("alloc(GiB); load_kernels()", "--limit=40G")
    overhead = (at_once + late) * MiB
    assert (result.code, result.gpu["method"], result.gpu["overhead_bytes"]) == (0, "traced", overhead)
    assert result.gpu["peak_bytes"] == result.gpu["peak_at_most_bytes"] == GiB + overhead
    assert result.warnings == ({"untraced_memory"} if late == 8000 else set())


@pytest.mark.parametrize("late", [150 * MiB, 900 * MiB])
def test_late_overhead_is_in_the_bound_where_the_driver_gives_no_sizes(machine, late):
    here = machine(pids="no_memory", module_bytes=late)
    result = here.run("alloc(GiB); load_kernels()", "--limit=40G")
    assert (
        result.code == 0 and result.gpu["peak_bytes"] <= GiB + CONTEXT_BYTES + late <= result.gpu["peak_at_most_bytes"]
    )
    assert here.run("alloc(GiB); load_kernels()", "--limit=1344M").code == 125


def test_overhead_that_comes_after_the_peak_is_not_added_to_it(machine):
    result = machine(module_bytes=150 * MiB).run("free(alloc(GiB)); wait_sampled(); load_kernels()", "--limit=2G")
    assert result.gpu["peak_bytes"] == result.gpu["peak_at_most_bytes"] == GiB + CONTEXT_BYTES


GREEN = """
    from ctypes import byref, c_void_p
    call("cuInit", 0)
    green, converted = c_void_p(), c_void_p()
    call("cuGreenCtxCreate", byref(green), None, 0, 1)
    call("cuCtxFromGreenCtx", byref(converted), green)
    call("cuCtxSetCurrent", converted)
    call("cuMemAlloc_v2", byref(c_void_p()), GiB)
"""


@pytest.mark.parametrize("before", ["pass", "context()"])
def test_a_green_context_is_a_share_of_the_primary_one(machine, before):
    result = machine().run(f"\n    {before}{GREEN}", "--limit=1400M")
    assert (result.code, result.gpu["peak_bytes"], result.warnings) == (0, GiB + CONTEXT_BYTES, set())


def test_the_last_green_context_takes_the_primary_one_along(machine):
    result = machine().run(GREEN + '    call("cuGreenCtxDestroy", green); alloc(GiB)', "--limit=1400M")
    assert (result.code, result.gpu["peak_bytes"]) == (0, GiB + CONTEXT_BYTES)


def test_a_kernel_that_cannot_wipe_pages_at_a_fork_is_traced_all_the_same(machine):
    here = machine()
    (here.folder / "gvisor.c").write_text("""
        #include <sys/syscall.h>
        #include <unistd.h>
        int madvise(void *at, size_t size, int advice) {
            return advice == 18 ? -1 : syscall(SYS_madvise, at, size, advice);
        }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "gvisor.so", "gvisor.c"], cwd=here.folder, check=True)
    code = """
        address = alloc(GiB)
        if os.fork() == 0:
            try: free(address)
            except CudaError: sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        free(alloc(GiB))
    """
    result = here.run(code, "--trace", env={"LD_PRELOAD": str(here.folder / "gvisor.so")})
    assert (result.code, result.gpu["traced_peak_bytes"]) == (0, 2 * GiB)


def test_a_library_that_was_loaded_locally_finds_the_driver_that_it_links(machine):
    here = machine()
    (here.folder / "local.c").write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int cuInit(int);
        int take(long bytes) {
            long address;
            int (*allocate)(long *, long) = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
            return allocate ? cuInit(0) + allocate(&address, bytes) : -1;
        }
    """)
    link = [f"-L{libraries.folder('cuda')}", "-l:libcuda.so.1"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "local.so", "local.c", *link], cwd=here.folder, check=True)
    result = here.run("import ctypes; context(); assert ctypes.CDLL('./local.so').take(GiB) == 0", "--trace")
    assert (result.code, result.gpu["traced_peak_bytes"]) == (0, GiB)
