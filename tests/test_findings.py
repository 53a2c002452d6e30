"""Out of memory, from real processes. The rules themselves are tested in Rust, on made-up records."""

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import python, step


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
