"""`vramark bench` over commands and parameters."""

import csv
import io
import json
import os
import shlex
import signal

import psutil
import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import VRAMARK, python, until

MODELS = """
import json
from simdriver.client import *
def told(device, batch, **keywords):
    print(json.dumps(keywords), file=open("told", "a"))
    return int
def offloaded(device, batch, layers):
    if layers and device == "cuda": alloc(layers * GiB)
    return int
def plain(device, batch): return int
"""


@pytest.fixture
def here(machine):
    made = machine()
    (made.folder / "models.py").write_text(MODELS)
    return made


def bench(here, *arguments, runs=2):
    result = here.vramark("bench", "--warmup=1", f"--runs={runs}", "--json=result.json", *arguments)
    return result, (result.summary or {}).get("results")


def command(code):
    return "--command=" + shlex.join(python(code))


def test_a_command_has_a_row_for_each_value_and_the_peaks_of_that_row(here):
    here.driver.spawn().alloc(GiB)
    program = command("held = b'x' * ({n} * 100 * MiB); alloc({n} * GiB); wait_sampled()")
    result, rows = bench(here, program, "--param=n=3,1", "--budget=2GiB", "--csv=rows.csv", "--html=page.html")
    assert [(row["parameters"], row["peak_bytes"] - CONTEXT_BYTES) for row in rows] == [
        ({"n": 3}, 3 * GiB), ({"n": 1}, GiB)
    ]  # fmt: skip
    assert [row["host_peak_bytes"] // (100 * MiB) for row in rows] == [3, 1]
    assert (result.code, result.summary["fastest"]) == (121, 1) and "The fastest within the budget" in result.out
    assert [row["parameter_n"] for row in csv.DictReader(io.StringIO((here.folder / "rows.csv").read_text()))] == [
        "3",
        "1",
    ]
    page = (here.folder / "page.html").read_text()
    assert page.index("The fastest within") < page.index("Throughput and memory") < page.index("<table")


@pytest.mark.parametrize("pids", ["local", "host", "empty"])
def test_what_one_run_leaves_on_the_card_is_not_added_to_the_next(machine, pids):
    _, [row] = bench(machine(pids=pids, linger=0.6), command("alloc(GiB); wait_sampled(listed=False, calls=50)"))
    assert row["peak_bytes"] == GiB + CONTEXT_BYTES and row["gpus"][0]["device_peak_bytes"] < 2 * GiB


def test_a_command_is_traced_and_limited(here):
    result, rows = bench(here, command("free(alloc({n} * GiB))"), "--param=n=1,3", "--limit=2GiB")
    assert (rows[0]["gpus"][0]["traced_peak_bytes"], rows[0]["runs"]) == (GiB, 2)
    assert (result.code, rows[1]["error"]["code"]) == (121, "out_of_memory")


def test_the_counts_of_a_command_and_its_streams(here):
    result, [row] = bench(here, "--command=echo run >> log; cat; echo out; echo err >&2", runs=5)
    assert (here.folder / "log").read_text().count("run") == 1 + 1 + 5
    assert (result.code, row["warmup"], len(row["times"]), row["device"]) == (0, 1, 5, None)
    assert "out\n" not in result.out and "err\n" not in result.err and 0 < row["shell_seconds"] < 1


def test_a_pause_comes_before_each_call_and_is_not_timed(here):
    for subject in "--command=true", "models.py:plain":
        _, [row, *_] = bench(here, subject, "--pause=200ms")
        assert row["seconds"] >= 4 * 0.2 > 4 * row["latency_seconds"]["min"] and row["pause_seconds"] == 0.2


def test_a_command_that_fails_is_quoted_and_the_others_go_on(here):
    result, rows = bench(here, "--command=echo no such model >&2; exit {code}", "--param=code=3,0,130,00")
    assert (result.code, rows[0]["error"]["message"]) == (125, "it ended with exit code 3\nno such model")
    assert (rows[0]["relative_speed"], rows[1]["runs"], rows[1]["error"]) == (None, 2, None)
    assert [row["error"] and row["error"]["code"] for row in rows[2:]] == ["crashed", None]


def test_a_batch_fills_its_place_and_counts_as_items(here):
    _, rows = bench(here, "--command=sleep 0.01; echo {batch} >> log", "--batch=1,8", "--unit=images")
    assert (here.folder / "log").read_text().split() == ["1"] * 4 + ["8"] * 4
    assert rows[1]["items_per_second"] == 8 * rows[1]["per_second"] and rows[1]["unit"] == "images"
    assert "batch_as_parameter" in bench(here, "--command=echo {batch}", "--param=batch=1,8")[0].warnings


def test_values_stay_text_and_secrets_are_masked(here):
    result, _ = bench(
        here, "--command=echo {v} > said; true --token {t}", "--param=v=a;touch b", "--param=t=hunter22,hunter23"
    )
    assert (here.folder / "said").read_text() == "a;touch b\n" and not (here.folder / "b").exists()
    assert "hunter2" not in result.out + result.err + json.dumps(result.summary)
    assert [row["parameters"]["t"] for row in result.summary["results"]] == ["*** (1)", "*** (2)"]


def test_a_function_gets_each_combination_as_keywords(here):
    _, rows = bench(here, "models.py:told", "--device=cpu", "--param=n=1,0.5", "--param=half=False", "--param=n=fp16")
    expected = [{"n": n, "half": False} for n in (1, 0.5, "fp16")]
    assert [json.loads(line) for line in (here.folder / "told").read_text().splitlines()] == expected
    assert [row["parameters"] for row in rows] == expected


def test_only_the_keywords_that_use_no_gpu_are_left_out(here):
    result, rows = bench(here, "models.py:offloaded", "--param=layers=0,1")
    assert [(row["device"], row["parameters"]["layers"]) for row in rows] == [("cpu", 0), ("cpu", 1), ("cuda", 1)]
    assert (result.code, result.warnings) == (0, {"cuda_left_out"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--command=true", "--param=n=1"], "no command has {n}"),
        (["--command=true", "--batch=1,2"], "has no {batch}"),
        (["--command=true", "--device=cuda"], "--param device="),
        (["--command=true", "--threads=2"], "do nothing for"),
        (["--command=true", "--clock=cuda"], "cannot time a command"),
        (["--command= "], "is empty"),
        (["--command=true", "--pause=5"], "not a time"),
        (["--command=cat models.py", "--csv=models.py"], "models.py"),
        (["models.py:plain", "--param=n=1"], "plain(device, batch, n)"),
        (["models.py:told", "--param=batch=1"], "--batch"),
        (["models.py:told", *(f"--param=p{n}=1,2,3,4" for n in range(40))], "the limit is 200"),
    ],
)
def test_what_would_do_nothing_or_too_much_is_refused(here, arguments, cause):
    result, _ = bench(here, *arguments)
    assert result.code == 125 and cause in " ".join((result.out + result.err).split())
    assert (here.folder / "models.py").read_text() == MODELS


def test_a_pipe_hears_of_each_row_as_it_ends_and_ctrl_c_keeps_them(here):
    waits = "--command=echo >> runs; [ $(wc -l < runs) -lt 7 ] || { touch waiting; exec sleep 60; }"
    flags = ["--warmup=0", "--runs=5", "--json=result.json"]
    process = here.start(
        VRAMARK, "bench", "--command=true", waits, waits, "--command=false", *flags, start_new_session=True
    )
    assert process.stderr.readline().startswith("row 1 of 4: true: median")
    until((here.folder / "waiting").exists)
    os.killpg(process.pid, signal.SIGINT)
    result = here.finish(process)
    assert result.code == 130 and [row["complete"] for row in result.summary["results"]] == [True, True, False]
    assert "1 of its 4 rows never ran" in result.message("rows_missing")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_vramark_alone_reaches_what_the_shell_has_started(here, number):
    program = shlex.join(python("open('pid', 'w').write(str(os.getpid())); time.sleep(600)"))
    process = here.start(VRAMARK, "bench", f"--command={program}; true")
    pid = int(until(lambda: (here.folder / "pid").exists() and (here.folder / "pid").read_text()))
    process.send_signal(number)
    assert here.finish(process).code == 128 + number
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def test_what_the_exit_code_and_the_parameters_hide_is_noted(here):
    _, rows = bench(here, "--command=cat absent{n} | cat", "--command=echo {batch} > log", "--param=n=1")
    assert "absent1" in rows[0]["notes"][0] and "It has no {n}" in rows[1]["notes"][0]
    assert (here.folder / "log").read_text() == "1\n"


def test_a_cpu_row_beside_commands_needs_no_budget(here):
    over = command("alloc(2 * GiB); wait_sampled()")
    result, _ = bench(here, "models.py:plain", "--device=cpu", over, "--budget=1GiB")
    assert (result.code, result.summary["fastest"]) == (121, 0)


def test_a_sweep_pairs_with_that_of_a_changed_command(here):
    for name, line in ("a.json", "sleep 0.0{n}"), ("b.json", "sleep 0.0{n}; true"):
        (here.folder / name).write_text(json.dumps(bench(here, f"--command={line}", "--param=n=1,2")[0].summary))
    assert here.vramark("compare", "a.json", "b.json").code == 0
