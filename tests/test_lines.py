"""`--lines` on the driver's allocations. A line that a test looks for ends in a comment with its name."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest
from recordings import HOSTILE
from test_trace_clients import BRIEF, CLIENTS, HELD, command

from simdriver import CONTEXT_BYTES, GiB, MiB, libraries
from support import PRELUDE, ROOT, folded, step, until


@pytest.fixture
def here(machine, tmp_path):
    (tmp_path / "site-packages").symlink_to(ROOT / "crates/vramark-sim")
    return machine(gpus=2)


def script(here, code, name="train.py"):
    """Two lines come before the code, and import the simulator's client as an installed package."""
    prelude = PRELUDE.replace("\n", f"; sys.path.insert(0, {str(here.folder / 'site-packages')!r})\n", 1)
    (here.folder / name).parent.mkdir(exist_ok=True)
    (here.folder / name).write_text(prelude + textwrap.dedent(code))
    return [sys.executable, here.folder / name]


def named(line):
    with open(line["file"]) as source:
        return source.readlines()[line["line"] - 1].partition("# ")[2].strip()


def held(lines):
    return [(named(line), line["bytes"], line["allocations"]) for line in lines]


def flat(text):
    return " ".join(text.split())


PEAK = """
    def layer():
        return alloc(100 * MiB)  # layer
    weights = [layer() for _ in range(3)]
    free(alloc(350 * MiB))  # earlier
    free(alloc(GiB + 1))  # spike
    alloc(500 * MiB)  # later
    alloc(5 * MiB, gpu=1)  # other
"""


def test_the_lines_are_those_of_the_highest_moment_and_account_for_the_peak(here):
    result = here.run(script(here, PEAK), "--lines", "-o", "run.jsonl", "--markdown=page.md", "--folded=stacks.txt")
    first, second = result.summary["gpus"]
    assert held(first["lines"]) == [("spike", GiB + 1, 1), ("layer", 300 * MiB, 3)]
    assert held(second["lines"]) == [("other", 5 * MiB, 1)] and first["lines"][1]["function"] == "layer"
    assert (first["live_peak_bytes"], first["cache_bytes"]) == (GiB + 1 + 300 * MiB, 0)
    assert first["peak_bytes"] == first["live_peak_bytes"] + CONTEXT_BYTES and not result.warnings
    assert "train.py:5 layer 300 MiB 18% 3 overhead 300 MiB" in flat(result.err) and "driver's view" in result.err
    assert r"| train.py\:5 | layer | 300 MiB |" in (here.folder / "page.md").read_text()
    stacks = folded(here.folder / "stacks.txt")
    assert sum(size for stack, size in stacks.items() if stack.startswith("GPU 0;")) == first["live_peak_bytes"]
    assert here.vramark("report", "run.jsonl", "--json=result.json").summary == result.summary
    assert here.vramark("report", "run.jsonl", "--folded=-").out == (here.folder / "stacks.txt").read_text()


def test_without_the_flag_there_are_no_lines_and_nothing_to_fold(here):
    result = here.run("alloc(GiB)", "--trace", "-o", "run.jsonl")
    assert (result.gpu["live_peak_bytes"], result.gpu["lines"]) == (None, [])
    refused = here.vramark("report", "run.jsonl", "--folded=stacks.txt")
    assert refused.code == 125 and "run --lines" in refused.err and not (here.folder / "stacks.txt").exists()


def test_each_kind_of_memory_has_its_line_and_a_pools_spare_part_is_cache(here):
    program = """
        from cuda.bindings import driver
        def ok(result):
            assert result[0] == 0
            return result[-1]
        context()
        ok(driver.cuMemFreeAsync(ok(driver.cuMemAllocAsync(GiB, 0)), 0))
        ok(driver.cuMemAllocAsync(600 * MiB, 0))  # pool
        where = driver.CUmemAllocationProp()
        where.type, where.location.type = driver.CUmemAllocationType(1), driver.CUmemLocationType(1)
        ok(driver.cuMemCreate(500 * MiB, where, 0))  # virtual
        ok(driver.cuMemAllocManaged(GiB, 1))
    """
    gpu = here.run(script(here, program), "--lines").gpu
    assert held(gpu["lines"]) == [("pool", 600 * MiB, 1), ("virtual", 500 * MiB, 1)]
    assert gpu["cache_bytes"] == 424 * MiB and gpu["peak_bytes"] == GiB + 500 * MiB + CONTEXT_BYTES


@pytest.mark.parametrize(
    ("client", "file"), [("numba", "with_numba.py"), ("core", "with_core.py"), ("cudarc", "src/main.rs")]
)
def test_other_clients_get_their_own_lines(machine, client, file):
    lines = machine().run([*command(client), str(HELD), str(BRIEF)], "--lines").gpu["lines"]
    assert sum(line["bytes"] for line in lines) == HELD + BRIEF and all(it["file"].endswith(file) for it in lines)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-O2 -g", [("load_weights", 8), ("scratch", 12)]),
        ("-g -no-pie -gz", [("load_weights", 8), ("scratch", 12)]),
        ("-O2", [("load_weights", None), ("main", None)]),
        ("-O2 -s", [("program+", None), ("program+", None)]),
    ],
)
def test_a_native_program_gets_functions_and_with_debug_information_lines(here, flags, expected):
    build = ["cc", *flags.split(), "-o", here.folder / "program", CLIENTS / "lines.c"]
    subprocess.run([*build, f"-L{libraries.folder('cuda')}", "-l:libcuda.so.1"], check=True)
    lines = here.run(["./program"], "--lines").gpu["lines"]
    assert [(line["function"].partition("0x")[0], line["line"]) for line in lines] == expected
    assert [line["bytes"] for line in lines] == [3 * MiB, MiB]
    assert all(line["file"] == (line["line"] and str(CLIENTS / "lines.c")) for line in lines)


def test_a_thread_with_only_installed_code_borrows_and_one_with_the_users_does_not(here):
    program = """
        from concurrent.futures import ThreadPoolExecutor
        def work(): alloc(GiB)  # own
        with ThreadPoolExecutor() as pool:
            pool.submit(work).result()
            pool.submit(alloc, MiB, 1).result()  # waits
    """
    result = here.run(script(here, program), "--lines")
    lines = [line for gpu in result.summary["gpus"] for line in gpu["lines"]]
    assert [(named(line), line["borrowed_bytes"]) for line in lines] == [("own", 0), ("waits", MiB)]
    assert "Borrowed memory" in result.err


LOOP = """
    weights = [alloc(200 * MiB) for _ in range(5)]  # weights
    outputs = []
    for _ in range({steps}):
        y = alloc(10 * MiB)  # passing
        outputs.append(alloc(30 * MiB))  # kept
        free(y)
"""


def test_running_out_names_who_held_the_memory_then_and_not_at_the_peak(here):
    program = """
        free(alloc(3 * GiB))  # earlier
        weights = [alloc(50 * MiB) for _ in range(20)]  # weights
        alloc(30 * GiB)
    """
    result = here.run(script(here, program), "--lines")
    assert held(result.gpu["out_of_memory"]["lines"]) == [("weights", 1000 * MiB, 20)]
    assert result.warnings == {"out_of_memory"} and re.search(r"held by train.py:5 .*batch", flat(result.err))


@pytest.mark.parametrize("flags", [[], ["--limit=2G"]])
def test_a_line_that_piles_up_until_the_memory_runs_out_is_the_advice(here, flags):
    result = here.run(script(here, LOOP.format(steps=1000)), "--lines", *flags)
    assert [named(line) for line in result.gpu["leaking_lines"]] == ["kept"]
    assert "Fix the likely leak at train.py:8 first." in flat(result.err) and "smaller" not in result.err


def test_a_small_pile_is_named_but_not_blamed_for_a_large_request(here):
    result = here.run(script(here, LOOP.format(steps=12) + "    alloc(40 * GiB)"), "--lines")
    assert result.warnings == {"out_of_memory", "leak"} and "Make the batch" in flat(result.err)
    assert "train.py:8, which kept 360 MiB in 12 allocations over 11 steps" in flat(result.err)


def test_a_pile_that_was_given_back_is_not_blamed_at_all(here):
    program = LOOP.format(steps=20) + "    for each in outputs: free(each)\n    alloc(GiB)"
    result = here.run(script(here, program), "--lines", "--limit=2G")
    assert result.warnings == {"out_of_memory"} and "Raise --limit" in flat(result.err)


def test_a_child_that_is_forked_while_a_thread_allocates_can_load_a_library(here):
    program = """
        import ctypes, threading
        def churn():
            while True: free(alloc(1))
        context()
        for _ in range(2): threading.Thread(target=churn, daemon=True).start()
        for _ in range(100):
            if not os.fork():
                signal.alarm(20)
                ctypes.CDLL("libresolv.so.2")
                os._exit(0)
            assert os.wait()[1] == 0
    """
    assert here.run(script(here, program), "--lines").code == 0


def test_a_dead_processs_memory_counts_until_its_death_and_no_longer(here):
    program = """
        def child(size):
            ready = os.pipe()
            if pid := os.fork():
                os.read(ready[0], 1)
                return pid
            alloc(size)  # child
            os.write(ready[1], b".")
            signal.pause()
        first, second = child(GiB), child(2 * GiB)
        context()
        os.kill(first, 9); os.waitpid(first, 0)
        alloc(1500 * MiB)  # parent
        os.kill(second, 9); os.waitpid(second, 0)
        alloc(GiB)
        os.kill(os.getpid(), 9)
    """
    result = here.run(script(here, program), "--lines")
    assert (result.code, result.gpu["cache_bytes"]) == (137, 0)
    assert held(result.gpu["lines"]) == [("child", 2 * GiB, 1), ("parent", 1500 * MiB, 1)]


def test_many_threads_that_fill_the_journal_many_times_over_lose_nothing(here):
    program = """
        import threading
        def work():
            for _ in range(2000): free(alloc(1))
            together.wait()
            alloc(MiB)  # kept
        together = threading.Barrier(32)
        context()
        for _ in range(32): threading.Thread(target=work).start()
    """
    result = here.run(script(here, program), "--lines")
    assert held(result.gpu["lines"]) == [("kept", 32 * MiB, 32)] and not result.warnings


def test_a_program_outlives_a_vramark_that_stands_still_and_the_loss_is_told(here):
    program = """
        alloc(GiB); print(flush=True); input()
        for _ in range(20_000): free(alloc(1))
        print(flush=True)
    """
    process = here.start_run(script(here, program), "--lines")
    process.stdout.readline()
    os.kill(process.pid, signal.SIGSTOP)
    step(process)
    os.kill(process.pid, signal.SIGCONT)
    result = here.finish(process)
    assert result.code == 0 and "lines_lost" in result.warnings and result.gpu["cache_bytes"] is None


def test_a_recording_has_lines_if_vramark_is_killed(here):
    process = here.start_run(script(here, "alloc(GiB)  # kept\ninput()"), "--lines", "-o", "run.jsonl")
    until(lambda: here.recorded("holders"))
    process.kill()
    process.stdin.close()
    assert held(here.vramark("report", "run.jsonl", "--json=result.json").gpu["lines"]) == [("kept", GiB, 1)]


def test_each_rank_has_its_own_lines_at_its_own_peak(here):
    program = """
        if os.environ.get("RANK") == "0": alloc(GiB)  # zero
        elif os.environ.get("RANK") == "1": alloc(2 * GiB)  # one
        else:
            for rank in "01": subprocess.run([sys.executable, __file__], env={**os.environ, "RANK": rank})
    """
    result = here.run(script(here, program), "--folded=stacks.txt")
    assert [held(rank["lines"]) for rank in result.gpu["ranks"]] == [[("zero", GiB, 1)], [("one", 2 * GiB, 1)]]
    assert "rank 0 on GPU 0" in result.err and list(folded(here.folder / "stacks.txt").values()) == [2 * GiB]


def test_a_comparison_follows_lines_that_moved_or_were_edited_in_another_checkout(here):
    before = "weights = alloc(GiB)\nx = alloc(100 * MiB)\ny = alloc(200 * MiB)\n"
    after = "new = alloc(200 * MiB)\n\n\ny = alloc(300 * MiB)\nx = alloc(100 * MiB)\nweights = alloc(GiB)\n"
    here.run(script(here, before, "main/train.py"), "--lines", "-o", "before.jsonl")
    saved = here.run(script(here, after, "branch/train.py"), "--lines").summary
    (here.folder / "after.json").write_text(json.dumps(saved))
    result = here.vramark("compare", "before.jsonl", "after.json", "--json=result.json")
    changes = [(line["line_before"], line["line"], line["growth_bytes"]) for line in result.summary["lines"]]
    assert changes == [(None, 3, 200 * MiB), (5, 6, 100 * MiB)]
    assert "train.py:6 <module> 200 MiB 300 MiB +100 MiB 5" in flat(result.out)


def test_a_benchmark_has_the_models_lines_and_not_the_harnesss(here):
    script(here, "def f(device, batch):\n    alloc(GiB)  # weights\n    return lambda: free(alloc(MiB))  # call")
    result = here.vramark("bench", "train.py:f", "--device=cuda", "--runs=3", "--lines", "--json=result.json")
    assert held(result.summary["results"][0]["gpus"][0]["lines"]) == [("weights", GiB, 1), ("call", MiB, 1)]
    assert "train.py:4 f 1.00 GiB" in flat(result.out)


def test_names_stay_text_and_no_source_is_recorded(here):
    name = f"a;b 1\n\x1b[2J|`@x {HOSTILE}"
    program = f"""
        secret = alloc(MiB) and "hunter2"
        exec(compile("alloc(GiB)", {name!r}, "exec").replace(co_name={name!r}))
    """
    flags = ["--folded=stacks.txt", "--html=page.html", "--markdown=page.md", "-o", "run.jsonl"]
    result = here.run(script(here, program), *flags)
    assert [result.gpu["lines"][0][key] for key in ["file", "function"]] == [name, name] and "\x1b" not in result.err
    assert sorted(stack.count(";") for stack in folded(here.folder / "stacks.txt")) == [2, 3]
    for form in "page.html", "page.md":
        assert not re.search("<img|\x1b", (here.folder / form).read_text())
    assert "hunter2" not in (here.folder / "run.jsonl").read_text()
