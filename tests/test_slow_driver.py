"""Slow is not hung: a late call is a gap, and a slow start is waited for by whoever needs the driver.

The pace after a stall is tested on a made-up clock, in the probe's `tests/stalls.rs`.
"""

import signal

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu
from support import VRAMARK, python, step, until

TRUTH = GiB + CONTEXT_BYTES
TAKE = "alloc(GiB); wait_sampled()"


def await_heartbeats(here, count):
    """They are half a second apart."""
    before = len(here.recorded("beat"))
    until(lambda: len(here.recorded("beat")) >= before + count)


@pytest.mark.parametrize(("gpus", "stalled"), [(1, [0]), (2, [0]), (2, [0, 1])])
def test_a_stall_is_a_gap_and_sampling_resumes(machine, gpus, stalled):
    here = machine(gpus=gpus)
    run = here.start_run(f"print(flush=True); input(); {TAKE}", "--budget=8G", "-o", "run.jsonl")
    run.stdout.readline()
    for gpu in stalled:
        here.driver.fault("hang", gpu)
    until(lambda: here.recorded("stalled"))
    await_heartbeats(here, 2)
    for gpu in stalled:
        here.driver.fault(None, gpu)
    result = here.finish(run, "\n")
    assert (result.code, result.warnings) == (122, {"sampling_gap", "budget_inconclusive"})
    assert (result.gpu["method"], result.gpu["peak_bytes"], here.recorded("fault")) == ("process", TRUTH, [])
    assert result.summary["sampling"]["longest_gap_seconds"] > 1


@pytest.mark.parametrize(("unified", "code"), [(False, 0), (True, 122)])
def test_a_late_list_is_a_gap_only_where_lists_are_the_samples(machine, unified, code):
    here = machine(gpus=[Gpu(unified=unified)])
    program = f"print(flush=True); input(); alloc(GiB // 2); print(flush=True); input(); {TAKE}"
    run = here.start_run(program, "--budget=8G", "-o", "run.jsonl")
    run.stdout.readline()
    here.driver.fault("hang_lists")
    step(run)
    await_heartbeats(here, 5)
    here.driver.fault(None)
    result = here.finish(run, "\n")
    assert (result.code, result.gpu["method"], result.gpu["peak_bytes"]) == (code, "process", TRUTH + GiB // 2)
    assert "driver_hung" not in result.warnings


def test_a_stall_that_outlasts_the_command_is_not_a_hang(machine):
    here = machine()
    run = here.start_run(f"{TAKE}; print(flush=True); input()", "--budget=8G", "-o", "run.jsonl")
    run.stdout.readline()
    here.driver.fault("hang")
    print(file=run.stdin, flush=True)
    until(lambda: here.recorded("stop"))
    here.driver.fault(None)
    result = here.finish(run)
    assert (result.code, result.warnings) == (122, {"sampling_gap", "budget_inconclusive"})


@pytest.mark.parametrize(
    ("edge", "verdict", "codes"), [("start", "pass", ""), ("stop", "inconclusive", "sampling_gap")]
)
def test_a_block_sits_out_a_stall_at_its_edge(machine, edge, verdict, codes):
    here = machine(gpus=2)
    program = here.start(*python(f"""
        import vramark
        def stall_at(edge):
            if edge == {edge!r}: print(flush=True); input()
        alloc(GiB)
        with vramark.measure(): wait_sampled()
        stall_at("start")
        with vramark.measure(budget="8G") as m:
            {TAKE}
            stall_at("stop")
        print(m.budget.verdict, m.growth_bytes, *(w.code for w in m.warnings if w.code != "budget_inconclusive"))
    """))  # fmt: skip
    program.stdout.readline()
    here.driver.stall(1.3)
    assert here.finish(program, "\n").out.split() == f"{verdict} {GiB} {codes}".split()


def test_a_question_sits_out_a_stall(machine):
    here = machine(gpus=2)
    program = here.start(*python("""
        import vramark
        vramark.gpus(); print(flush=True); input()
        print([gpu.error for gpu in vramark.gpus()])
    """))  # fmt: skip
    program.stdout.readline()
    for gpu in range(2):
        here.driver.fault("hang", gpu)
    print(file=program.stdin, flush=True)
    assert "waiting" in program.stderr.readline()
    for gpu in range(2):
        here.driver.fault(None, gpu)
    assert here.finish(program).out == "[None, None]\n"


def test_a_loop_goes_on_after_a_stall_and_ends_well(machine):
    here = machine()
    loop = here.start(VRAMARK, "--query-gpu=memory.used", "--format=csv,noheader", "-lms", "10")
    loop.stdout.readline()
    here.driver.fault("hang")
    assert "slow to answer" in loop.stderr.readline()
    here.driver.add_hidden(GiB)
    here.driver.fault(None)
    until(lambda: loop.stdout.readline() == "1056 MiB\n")
    loop.send_signal(signal.SIGINT)
    result = here.finish(loop)
    assert (result.code, result.err) == (0, "")


def test_watch_shows_no_old_figure_during_a_stall(machine):
    here = machine()
    watch = here.start(VRAMARK, "watch", "--json=result.json")
    assert "32.0 MiB" in watch.stdout.readline()
    here.driver.fault("hang")
    until(lambda: "waiting for the driver" in watch.stdout.readline())
    here.driver.fault(None)
    until(lambda: "waiting for the driver" not in watch.stdout.readline())
    watch.send_signal(signal.SIGINT)
    assert "driver_hung" not in here.finish(watch).warnings


def in_python(code):
    return python(f"import vramark\n{code}")


def under_run(*flags):
    return [VRAMARK, "run", *flags, "--", *python(f"{TAKE}; print('ran')")]


#: Those who need the driver, and what each prints once it has started.
PATIENT = [
    ([VRAMARK], "Simulated GPU"),
    ([VRAMARK, "--query-gpu=memory.used", "--format=csv"], "32 MiB"),
    ([VRAMARK, "watch", "--duration=10ms"], "Simulated GPU"),
    (under_run("--budget=8G"), "ran"),
    (under_run("--require-gpu"), "ran"),
    (under_run("--limit=2G"), "ran"),
    (in_python("print(vramark.gpus()[0].name)"), "Simulated GPU"),
    (in_python("print(vramark.pick_device())"), "cuda:0"),
    (in_python("print(vramark.query('index'))"), "'index': 0"),
    (in_python("print(vramark.Monitor('index').start().stop())"), "'index': 0"),
    (in_python(f"with vramark.measure(budget='8G') as m: {TAKE}\nprint(m.budget.verdict)"), "pass"),
    (in_python("print(vramark.bench(lambda: 0, runs=1, warmup=0).gpus[0].name)"), "Simulated GPU"),
]


def start_the_patient(machine):
    """Each on a machine of its own, side by side, until it has said why it waits."""
    machines = [machine(hang_init=True) for _ in PATIENT]
    waiting = [(here, here.start(*command)) for here, (command, _) in zip(machines, PATIENT, strict=True)]
    for _, process in waiting:
        assert "persistence mode" in process.stderr.readline(), process.args
    return waiting


def test_a_slow_start_is_waited_for_by_those_who_need_the_driver(machine):
    for (here, process), (_, expected) in zip(start_the_patient(machine), PATIENT, strict=True):
        here.driver.set(hang_init=False)
        result = here.finish(process)
        assert result.code == 0 and expected in result.out, (process.args, result.err)


def test_ctrl_c_ends_the_wait(machine):
    for here, process in start_the_patient(machine):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) in (130, -signal.SIGINT), process.args
        assert here.finish(process).out == ""


@pytest.mark.parametrize("late", ["driver", "gpu"])
@pytest.mark.parametrize(("holds_on", "peak"), [(True, TRUTH), (False, None)])
def test_otherwise_the_command_goes_ahead_and_what_was_missed_is_unknown(machine, late, holds_on, peak):
    here = machine(gpus=2, hang_init=late == "driver")
    take = "alloc(GiB, 1)"
    first, then = (take, "wait_sampled()") if holds_on else (f"subprocess.run({python(take)!r})", "pass")
    here.driver.fault(None if late == "driver" else "hang_nvml", gpu=1)
    run = here.start_run(f"print(flush=True); input(); {first}; print(flush=True); input(); {then}", "-o", "run.jsonl")
    run.stdout.readline()
    step(run)
    here.driver.set(hang_init=False)
    here.driver.fault(None, gpu=1)
    until(lambda: any(card["gpu"] == 1 for card in here.recorded("card")))
    result = here.finish(run, "\n")
    assert (result.code, result.summary["peak_bytes"], result.summary["gpus"][1]["peak_bytes"]) == (0, peak, peak)
    assert "driver_slow" in result.warnings and "driver_hung" not in result.warnings


def test_a_driver_that_has_not_started_by_the_end_brings_no_advice_to_reboot(machine):
    result = machine(hang_init=True).run(["echo", "ran"])
    assert (result.code, result.out, result.summary["peak_bytes"], result.warnings) == (
        0,
        "ran\n",
        None,
        {"driver_hung"},
    )
    assert "persistence mode" in result.summary["warnings"][0]["message"] and "reboot" not in result.err


def test_a_uuid_is_not_refused_while_its_gpu_is_still_opening(machine):
    here = machine(gpus=2)
    here.driver.fault("hang", gpu=1)
    result = here.run(["true"], "--gpu", here.driver.uuid(1))
    assert (result.code, result.summary["peak_bytes"], result.warnings) == (0, None, {"driver_hung"})
