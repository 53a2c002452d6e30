"""Out of memory and leaks, from real processes. The rules themselves are tested in Rust, on made-up records."""

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import ROOT, python, step


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_neighbour_that_grew_is_named(machine, pids):
    here = machine(pids=pids)
    neighbour = here.driver.spawn()
    neighbour.alloc(GiB)
    run = here.start_run("alloc(8 * GiB); wait_sampled(); print(flush=True); input(); wait_sampled(); alloc(2 * GiB)")
    run.stdout.readline()
    neighbour.alloc(13 * GiB)
    step(run)
    result = here.finish(run)
    found, others = result.gpu["out_of_memory"], 14 * GiB + CONTEXT_BYTES + 32 * MiB
    assert (found["held_bytes"], found["others_bytes"]) == (8 * GiB + CONTEXT_BYTES, others)
    assert found["free_bytes"] == 24 * GiB - 400 * MiB - others - found["held_bytes"]
    assert found["others_growth_bytes"] == 13 * GiB and "out_of_memory" in result.warnings and result.code == 1
    assert "a card of its own" in " ".join(result.err.split())
    assert (found["grower_pid"] == neighbour.pid) == (pids == "local") and found["grower_pid"]


def test_a_refusal_is_evidence(machine):
    found = machine().run("alloc(GiB); alloc(GiB)", "--limit=2G").gpu["out_of_memory"]
    assert (found["refused_bytes"], found["free_bytes"]) == (GiB, GiB - CONTEXT_BYTES)


def test_a_block_names_the_phase_that_raised(machine):
    machine().script("""
        with pytest.raises(CudaError), vramark.measure() as m:
            with vramark.measure("load"):
                alloc(4 * GiB)
            with vramark.measure("step"), vramark.measure("backward"):
                alloc(22 * GiB)
        found = m.gpus[0].out_of_memory
        assert (found.phase, found.held_bytes) == ("step/backward", 4 * GiB + CONTEXT), found
        assert 'phase "step/backward"' in m.warnings[0].message

        for error in MemoryError(), ValueError():
            with pytest.raises(type(error)), vramark.measure() as m:
                with pytest.raises(CudaError), vramark.measure("too large"):
                    alloc(22 * GiB)
                raise error
            assert not m.warnings
    """)


def test_the_gpu_is_the_failing_ranks_or_said_to_be_a_guess(machine):
    fails = "import vramark\nalloc(GiB, 1); wait_sampled()\nwith vramark.measure('s'): alloc(30 * GiB, 1)"
    result = machine(gpus=2).run("alloc(8 * GiB); wait_sampled()\n" + fails)
    assert result.gpu["out_of_memory"]["gpu_guessed"] and "one of its GPUs" in " ".join(result.err.split())
    worker = f"subprocess.call({python(fails)}, env={{**os.environ, 'RANK': '1'}})"
    first = "os.environ['RANK'] = '0'; import vramark\nwith vramark.measure(): alloc(8 * GiB); wait_sampled()\n"
    zero, one = machine(gpus=2).run(f"{first}sys.exit({worker})").summary["gpus"]
    assert (zero["out_of_memory"], one["out_of_memory"]["rank"], one["out_of_memory"]["gpu_guessed"]) == (
        None,
        1,
        False,
    )


def test_an_error_that_was_got_over_explains_nothing(machine):
    code = """
        import contextlib, vramark
        with contextlib.suppress(CudaError), vramark.measure("probe"): alloc(30 * GiB)
        with vramark.measure("train"): alloc(GiB); wait_sampled()
        sys.exit(3)
    """
    assert machine().run(code).warnings == set()


def test_a_refusal_has_its_own_moment_and_phase_however_brief_that_is(machine):
    code = """
        import vramark
        with vramark.measure("load"): free(alloc(GiB))
        for _ in range(300):
            with vramark.measure("probe"):
                try: alloc(3 * GiB)
                except CudaError: free(alloc(2 * MiB))
        with vramark.measure("step"): alloc(512 * MiB); alloc(2 * GiB)
    """
    result = machine().run(code, "--limit=2G")
    *survived, last = result.gpu["refusals"]
    found = result.gpu["out_of_memory"]
    assert len(survived) == 255 and {refusal["phase"] for refusal in survived} == {"probe"}
    assert (found["at_seconds"], found["phase"], found["refused_bytes"]) == (last["at_seconds"], "step", 2 * GiB)
    assert (found["held_bytes"], found["capacity_bytes"]) == (512 * MiB + CONTEXT_BYTES, 2 * GiB)
    assert result.gpu["peak_phase"] == "load"


@pytest.mark.parametrize("flag", ["--limit=2G", "--lines"])
def test_a_refusal_that_was_survived_explains_nothing(machine, flag):
    code = """
        first = alloc(GiB)
        try: alloc(30 * GiB)
        except CudaError: free(first); alloc(100 * MiB)
        raise ValueError
    """
    result = machine().run(code, flag)
    assert (result.code, len(result.gpu["refusals"]), result.warnings) == (1, 1, set())


STEPS = """
    import vramark
    alloc(GiB); kept = []
    for _ in range(12):
        with vramark.measure("step"): {}
"""


@pytest.mark.parametrize(("pids", "flags"), [("local", []), ("host", []), ("local", ["--trace"])])
def test_a_phase_that_starts_higher_each_time_fails_the_run_if_asked(machine, pids, flags):
    here = machine(pids=pids)
    result = here.run(STEPS.format("alloc(8 * MiB)"), "--fail-on-leak", "-o", "run.jsonl", *flags)
    phase = result.gpu["leak"]["phase"]
    assert (result.code, phase["name"], phase["bytes_per_call"]) == (121, "step", 8 * MiB)
    assert [here.vramark("report", "run.jsonl", *asked).code for asked in ([], ["--fail-on-leak"])] == [0, 121]
    assert here.run(STEPS.format("free(alloc(8 * MiB))"), "--fail-on-leak").code == 0


def test_a_leak_that_only_its_line_shows_fails_too(machine):
    result = machine().vramark("report", ROOT / "tests/golden/v2-lines-leak.jsonl", "--fail-on-leak")
    assert result.code == 121


def test_a_log_without_times_does_not_pass_for_free_of_leaks(machine):
    here = machine()
    (here.folder / "log.csv").write_text("memory.used [MiB]\n" + "".join(f"{100 * row}\n" for row in range(1, 50)))
    result = here.vramark("report", "log.csv", "--fail-on-leak")
    assert result.code == 122 and "could not be judged" in result.err


def test_a_block_finds_a_leak_of_host_memory(machine):
    machine().script("""
        kept = []
        with vramark.measure() as m:
            for _ in range(12):
                with vramark.measure("step"):
                    kept.append(b"x" * (16 * MiB))
        assert [warning.code for warning in m.warnings] == ["host_leak"], m.warnings
        assert m.host_leak.phase.bytes_per_call == pytest.approx(16 * MiB, rel=0.05)
    """)
