"""Record once, read many ways."""

import gzip
import json
import socket

import pytest

from simdriver import CONTEXT_BYTES, GiB
from support import ROOT, until

GOLDEN = ROOT / "tests" / "golden"
RECORDING = (GOLDEN / "v1.jsonl").read_text()
TAKE = "alloc(GiB); wait_sampled()"


def report(here, content, *flags):
    (here.folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return here.vramark("report", "file", "--json", "result.json", *flags)


@pytest.mark.parametrize("pids", ["local", "host", "empty"])
def test_the_report_of_a_recording_equals_the_runs_own(machine, pids):
    here = machine(pids=pids)
    here.driver.spawn().churn(GiB)
    run = here.run(TAKE, "-o", "run.jsonl", "--budget", "1G")
    again = here.vramark("report", "run.jsonl", "--json", "result.json")
    assert (again.code, again.summary, again.out.strip()) == (run.code, run.summary, run.err.strip())


def test_the_text_report(machine):
    assert report(machine(), RECORDING).out == (GOLDEN / "v1.txt").read_text()


@pytest.mark.parametrize(
    "resaved",
    [
        RECORDING.replace("\n", "\r\n").encode("utf-8-sig"),
        RECORDING.encode("utf-16"),
        "\n" + RECORDING.replace("\n", "\n\n").rstrip(),
        RECORDING.replace("}\n", ',"new":[1]}\n{"type":"new","t":"x"}\n{"other":1}\n'),
    ],
    ids=["windows", "utf-16", "blank lines", "unknown records and keys"],
)
def test_a_resaved_recording_reads_like_a_clean_one(machine, resaved):
    here = machine()
    assert report(here, resaved).summary == report(here, RECORDING).summary


def test_a_recording_opens_wherever_it_is_cut(machine):
    here = machine()
    for cut in range(RECORDING.index("\n"), len(RECORDING) - 2, 97):
        result = report(here, RECORDING[:cut], "--budget", "20G")
        assert result.code == 122 and not result.summary["complete"], cut


def test_a_damaged_line_is_counted_and_passes_nothing(machine):
    result = report(machine(), RECORDING.replace('"used":', '"used":x', 1), "--budget", "20G")
    assert result.code == 122 and "damaged_recording" in result.warnings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("hello\n", "not a vramark recording"),
        (bytes(range(256)) * 99, "not a vramark recording"),
        (gzip.compress(RECORDING.encode()), "compressed"),
        (RECORDING.replace('"vramark":1', '"vramark":3'), "upgrade vramark"),
        (RECORDING * 2, "second recording"),
        (RECORDING + "x" * (5 << 20), "4 MiB"),
        (RECORDING.replace('"gpu":0', '"gpu":5000'), "1024 GPUs"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_what_is_no_recording_gets_a_clear_error(machine, content, cause):
    result = report(machine(), content)
    assert result.code == 125 and cause in result.err


def test_standard_streams_and_several_files(machine):
    here = machine()
    one = json.loads(here.vramark("report", "-", "--json", "-", stdin=RECORDING).out)
    result = here.vramark("report", GOLDEN / "v1.jsonl", "missing", GOLDEN / "v1.jsonl", "--json", "-")
    assert result.code == 125 and "missing" in result.err
    assert json.loads(result.out).items() >= {"peak_bytes": one["peak_bytes"], "results": [one, one]}.items()


def test_a_report_never_overwrites_its_input(machine):
    here = machine()
    (here.folder / "run.jsonl").write_text(RECORDING)
    assert here.vramark("report", "run.jsonl", "--json", "./run.jsonl").code == 125
    assert (here.folder / "run.jsonl").read_text() == RECORDING


def test_after_kill_9_the_recording_opens_as_incomplete(machine):
    here = machine()
    run = here.start_run(TAKE + "; print(flush=True); print(input())", "-o", "run.jsonl", "--budget", "8G")
    run.stdout.readline()
    until(lambda: str(GiB + CONTEXT_BYTES) in (here.folder / "run.jsonl").read_text())
    run.kill()
    assert here.finish(run, "the command lives on\n").out == "the command lives on\n"
    result = here.vramark("report", "run.jsonl", "--json", "result.json")
    assert (result.code, result.summary["complete"], result.summary["peak_bytes"]) == (122, False, GiB + CONTEXT_BYTES)


def test_a_full_disk_costs_the_recording_and_nothing_else(machine):
    result = machine().run(TAKE + "; print('done')", "-o", "/dev/full")
    assert (result.code, result.out, result.summary["peak_bytes"]) == (125, "done\n", GiB + CONTEXT_BYTES)
    assert "No space left" in result.err


def test_a_recording_is_safe_to_share(machine):
    here = machine()
    here.driver.spawn().alloc(GiB)
    run = here.start_run(
        ["true", "--api-key", "hunter2"], "-o", "{host}-{rank}-{pid}", env={"RANK": "3", "X": "hunter2"}
    )
    result = here.finish(run)
    text = (here.folder / f"{socket.gethostname()}-3-{run.pid}").read_text()
    assert "hunter2" not in text + result.err and "python" not in text and "--api-key" in text
