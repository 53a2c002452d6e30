"""nvidia-smi's logs, from the command line. The importer's own cases are in crates/vramark-core/tests/import."""

import json
import re

import pytest

from simdriver import GiB, MiB
from support import ROOT

LOGS = ROOT / "tests" / "logs"
EXPECTED = json.loads((LOGS / "expected.json").read_text())
CLEAN = (LOGS / "clean.csv").read_text()
REAL = ROOT.parent / "shared" / "data" / "nvidia-smi"


@pytest.fixture
def report(machine):
    here = machine()

    def read(content, *flags):
        (here.folder / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return here.vramark("report", "log", "--json", "result.json", *flags)

    return read


def peaks(result):
    assert result.summary, result.err
    return [gpu["peak_bytes"] and gpu["peak_bytes"] / MiB for gpu in result.summary["gpus"]]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_shape_gives_its_peaks(report, name):
    columns = ["--columns", EXPECTED[name]["columns"]] if "columns" in EXPECTED[name] else []
    result = report((LOGS / name).read_bytes(), *columns)
    assert (result.code, result.summary["exit_code"], peaks(result)) == (0, None, EXPECTED[name]["peak_mib"])


def test_a_clean_log_gives_every_figure_and_no_warning(report):
    result = report(CLEAN)
    assert result.warnings == set() and result.summary["complete"]
    assert (result.summary["seconds"], result.summary["all_gpus_peak_bytes"]) == (4.001, (6130 + 1710) * MiB)
    assert result.summary["sampling"] == {"samples": 5, "interval_seconds": 1, "longest_gap_seconds": 1}
    figures = ["method", "name", "total_bytes", "peak_at_seconds", "device_utilization_percent", "min_free_bytes"]
    assert [result.gpu[key] for key in figures] == ["device", "NVIDIA RTX A5000", 24564 * MiB, 2, 50, None]


def test_a_budget_applies_to_the_whole_card(report):
    assert [report(CLEAN, "--budget", budget).code for budget in ["6130M", "6129M"]] == [0, 121]


def test_a_refused_reading_is_unknown_and_says_why(report):
    result = report((LOGS / "no-permission.csv").read_text(), "--budget", "8G")
    assert (result.code, result.gpu["method"], result.summary["peak_bytes"]) == (122, None, None)
    assert "no_permission" in result.warnings


def test_a_log_of_processes_is_held_to_a_budget_by_their_sum(report):
    rows = "4101, ./solver, 6000 MiB\n4188, python, 6000 MiB\n"
    result = report(rows, "--columns", "pid,name,used_memory", "--budget", "8G")
    assert (result.code, peaks(result)) == (121, [12000])


def test_the_report_names_each_gpus_host(report):
    result = report((LOGS / "pdsh.log").read_text())
    assert [gpu["host"] for gpu in result.summary["gpus"]] == ["node1", "node2"] and "GPU 0 of node2" in result.out


def test_a_refusal_names_the_file_and_the_way_out(report):
    result = report((LOGS / "no-header.csv").read_text())
    assert result.code == 125 and "cannot read log" in result.err and "--columns" in result.err


@pytest.mark.parametrize(
    "holed",
    [CLEAN.replace("6130 MiB", "[N/A]"), CLEAN.replace("6130", "6x30"), (LOGS / "nounits.csv").read_text().rstrip()],
    ids=["unknown", "damaged", "unsure"],
)
def test_a_log_with_a_hole_passes_no_comparison(machine, holed):
    here = machine()
    (here.folder / "log.csv").write_text(holed)
    assert here.vramark("report", "log.csv", "--budget", "8G", "--json", "saved.json").code == 122
    for after in ["log.csv", "saved.json"]:
        result = here.vramark("compare", LOGS / "clean.csv", after, "--max-growth", "10%")
        assert result.code == 122 and "No regression" not in result.out, after


def test_logs_are_compared(machine):
    result = machine().vramark("compare", LOGS / "clean.csv", LOGS / "powershell.csv", "--max-growth", "1%")
    assert result.code == 0, result.out + result.err


def test_vramarks_own_queries_are_read(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(GiB)
    log = here.vramark("query", "--query-gpu=timestamp,uuid,name,memory.used,power.draw").out
    result = here.vramark("report", "-", "--json", "result.json", stdin=log)
    assert peaks(result) == [int(size) for size in re.findall(r"(\d+) MiB", log)] and peaks(result)[0] > 1024


@pytest.mark.skipif(not REAL.is_dir(), reason="the captures of real nvidia-smi output are absent")
def test_real_output_is_read(report):
    captures = sorted(REAL.glob("*.csv"))
    assert captures
    for path in captures:
        header, *rows = (line.split(", ") for line in path.read_text().splitlines())
        column = header.index("used_gpu_memory [MiB]" if "apps" in path.name else "memory.used [MiB]")
        known = [int(row[column].removesuffix(" MiB")) for row in rows if row[column] != "[N/A]"]
        result = report(path.read_bytes())
        assert peaks(result) == [sum(known) or None], path.name
        assert result.warnings == (set() if known else {"unknown_values"}), path.name
