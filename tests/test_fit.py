"""`vramark fit`"""

import os
import re
import signal

import psutil
import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import VRAMARK, python

#: It takes a workspace of 10 GiB if it can have one, and otherwise works on the host.
ADAPTS = """
    alloc(7 * GiB + 300 * MiB)
    try: alloc(10 * GiB)
    except CudaError: workspace = b"x" * (100 * MiB); time.sleep(0.3)
"""


def fit(here, code, *flags):
    return here.vramark("fit", "--json", "result.json", *flags, "--", *python(code))


def test_takes_and_needs(machine):
    here = machine(linger=0.1)
    here.driver.spawn().alloc(GiB)
    result = fit(here, ADAPTS)
    found = result.summary
    assert result.code == 0 and found["limit_bytes"] == 7808 * MiB and len(found["trials"]) <= 10
    assert "It takes 17.6 GiB, needs 7.62 GiB." in result.out and "one of 10 GB" in result.out
    assert found["slowdown"] > 1 and found["extra_host_bytes"] > 90 * MiB and found["value"] is None


@pytest.mark.parametrize("pids", ["local", "host", "no_memory"])
@pytest.mark.parametrize("then", ["pass", "free(address)"])
def test_a_context_that_grows_after_the_last_allocation_is_needed_too(machine, pids, then):
    result = fit(machine(pids=pids, module_bytes=150 * MiB), f"address = alloc(GiB); load_kernels(); {then}")
    assert (result.code, result.summary["limit_bytes"], result.summary["too_small_bytes"]) == (
        0,
        1536 * MiB,
        1472 * MiB,
    )


def test_a_cache_is_refused_in_time_although_the_context_has_only_just_grown(machine):
    code = """
        alloc(GiB); load_kernels()
        try: cache = [alloc(64 * MiB) for _ in range(16)]
        except CudaError: pass
    """
    assert fit(machine(module_bytes=150 * MiB), code).summary["limit_bytes"] == 1536 * MiB


#: It takes three quarters of any card, fails without being refused anything, and then goes on talking.
POOL = """
    import ctypes
    context()
    total = ctypes.c_size_t()
    call("cuDeviceTotalMem_v2", ctypes.byref(total), 0)
    alloc(total.value * 3 // 4)
    if total.value * 3 // 4 < 3 * GiB:
        print("RESOURCE_EXHAUSTED: Out of memory while trying to allocate", *["Shutting down"] * 100_000, sep="\\n")
        sys.exit(1)
"""


def test_a_framework_that_sizes_itself_from_the_card_is_taken_at_its_word(machine):
    result = fit(machine(), POOL)
    assert (result.code, result.summary["limit_bytes"], result.warnings) == (0, 4 * GiB, set())


def test_a_program_that_moves_its_weights_to_the_host_is_given_no_need(machine):
    code = """
        alloc(256 * MiB)
        on_host = []
        for layer in range(8):
            try: alloc(64 * MiB)
            except CudaError: on_host.append(b"x" * (64 * MiB))
    """
    result = fit(machine(), code)
    found = result.summary
    assert (result.code, found["limit_bytes"], found["adapted_limit_bytes"]) == (0, None, 576 * MiB)
    assert result.warnings == {"adapts"} and "adapts" in result.out and "needs 576" not in result.out


#: It runs on the GPU only if all of it fits there.
LOOKS_FIRST = """
    import ctypes
    alloc(2 * MiB)
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    if free.value > 3000 * MiB: alloc(3000 * MiB)
"""
#: Its weights are on the host from the start, and it moves as many as fit.
MOVES_WHAT_FITS = """
    alloc(2 * MiB)
    for layer in range({layers}):
        try: alloc(64 * MiB)
        except CudaError: break
"""


@pytest.mark.parametrize("code", [LOOKS_FIRST, MOVES_WHAT_FITS.format(layers=12)], ids=["by choice", "when refused"])
def test_neither_is_one_whose_host_memory_shows_nothing(machine, code):
    result = fit(machine(), code)
    assert (result.code, result.summary["limit_bytes"], result.warnings) == (0, None, {"adapts"})


def test_a_parameter_that_fits_only_by_going_without_is_said_to(machine):
    found = [fit(machine(), MOVES_WHAT_FITS, "--limit=700MiB", f"--param=layers=1..{top}") for top in (6, 7)]
    assert [result.warnings for result in found] == [set(), {"went_without"}]


def test_a_cache_that_makes_room_has_a_need_however_small(machine):
    code = """
        cache = []
        for step in range(64):
            try: cache.append(alloc(64 * MiB))
            except CudaError:
                for address in cache: free(address)
                cache = [alloc(64 * MiB)]
    """
    result = fit(machine(), code)
    assert (result.summary["limit_bytes"], result.warnings) == (384 * MiB, set())


def test_the_next_trial_waits_for_the_memory_of_the_last(machine):
    found = fit(machine(linger=1.0), "alloc(13 * GiB)").summary
    assert found["limit_bytes"] == 13 * GiB + 320 * MiB and all(
        trial["outcome"] != "failed" for trial in found["trials"]
    )


@pytest.mark.parametrize(("flags", "value"), [(["--limit=8G"], 61), ([], 186), (["--limit=400M"], None)])
def test_the_largest_batch(machine, flags, value):
    result = fit(machine(), "alloc({batch} * 128 * MiB)", "--param", "batch=1..512", *flags)
    assert (result.code, result.summary["value"]) == (0 if value else 121, value) and len(
        result.summary["trials"]
    ) <= 10


def test_another_failure_stops_the_search_and_shows_the_output(machine):
    result = fit(machine(), "alloc({n} * MiB); assert {n} < 10, 'bad \\x1b[2Jshape'", "--param", "n=1..99")
    assert result.code == 125 and "bad \\u{1b}[2Jshape" in result.err and "So far, n=1 fits" in result.out
    assert [trial["outcome"] for trial in result.summary["trials"]] == ["fits", "failed"]


def test_refusals(machine):
    here = machine()
    assert fit(here, "pass").code == fit(machine(gpus=0), "pass").code == 123
    assert fit(here, "alloc(30 * GiB)").code == fit(here, "alloc(GiB)", "--limit=1G").code == 121
    assert fit(here, "pass", "--param=n=1..9").code == fit(here, "{n}", "--param=n=9..1").code == 125
    assert here.vramark("fit", "no-such-command").code == 127


def test_a_limit_below_the_context_does_not_fit(machine):
    result = fit(machine(), "alloc(MiB)")
    assert (result.code, result.summary["limit_bytes"]) == (0, 320 * MiB)
    assert fit(machine(), "alloc(MiB)", "--limit=1M").code == 121


def test_a_card_that_runs_out_first_says_nothing_of_the_limit(machine):
    here = machine()
    here.driver.spawn().alloc(20 * GiB)
    result = fit(here, "alloc(5 * GiB)", "--limit=8G")
    assert (result.code, result.warnings, result.summary["too_small_bytes"]) == (122, {"card_ran_out"}, None)
    result = fit(here, "alloc({n} * GiB)", "--limit=8G", "--param=n=2..3")
    assert "fits in what this GPU has free is 2" in result.out and result.warnings == {"card_ran_out"}


def test_a_trial_that_hangs_is_ended_with_all_its_processes(machine):
    code = "print(subprocess.Popen(['sleep', '999'], start_new_session=True).pid, flush=True); time.sleep(999)"
    result = fit(machine(), code, "--timeout=2s")
    pid = int(result.err.partition("  | ")[2].split()[0])
    assert result.code == 125 and "--timeout" in result.err
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


def test_ctrl_c_reports_the_bounds_so_far(machine):
    here = machine()
    search = here.start(VRAMARK, "fit", "--json", "result.json", "--", *python(ADAPTS), start_new_session=True)
    search.stderr.readline(), search.stderr.readline()
    os.killpg(search.pid, signal.SIGINT)
    result = here.finish(search)
    assert result.code == 130 and "So far, it needs at most" in result.out and not result.summary["complete"]


@pytest.mark.parametrize(("unlisted", "needs"), [(0, 2048 * MiB), (9 * MiB, 2112 * MiB)])
def test_what_the_driver_lists_under_no_process_is_needed_too(machine, unlisted, needs):
    found = fit(machine(unlisted_process_bytes=unlisted), f"alloc({2 * GiB - CONTEXT_BYTES}); wait_sampled()")
    assert found.summary["limit_bytes"] == needs


def test_a_trials_output_is_searched_but_not_kept(machine):
    code = """
        def peak(): return int(open(f"/proc/{os.getppid()}/status").read().split("VmHWM:")[1].split()[0])
        print("CUDA out of memory", flush=True)
        before = peak()
        os.write(1, b"x" * (8 * MiB))
        sys.exit(f"\\n{peak() - before} KiB in vramark, {os.fstat(1).st_size} B in a file")
    """
    result = fit(machine(), code)
    [kibibytes] = re.findall(r"(-?\d+) KiB in vramark, 0 B in a file", result.err)
    assert result.summary["trials"][0]["outcome"] == "out_of_memory" and int(kibibytes) < 4 << 10
