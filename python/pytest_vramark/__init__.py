"""The pytest plugin. pytest loads it in every run, so it stands beside `vramark` and imports that only for use."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Generator
from typing import Any, NamedTuple

import pytest

MARKER = "vram_budget"


class Measured(NamedTuple):
    """What a test's call leaves for its report."""

    #: Plain data, which xdist carries from its workers.
    figures: dict[str, Any]
    excess: str | None
    doubts: list[Warning]


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of tests; give one like 10, or 0 for all")
    return int(text)


def _for_terminal(text: str) -> str:
    """For one character that the terminal lacks, pytest would escape a whole report, line breaks included."""
    from vramark._encoding import for_stream

    # While a test runs, `sys.stdout` is pytest's capture.
    return for_stream(text, sys.__stdout__)


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "show the N tests that held the most GPU memory, and the N that added the most (0 for all)"
    parser.getgroup("vramark").addoption("--vram-top", type=_count, metavar="N", help=text)


def pytest_configure(config: pytest.Config) -> None:
    text = "fail the test if the process holds more than size, like '2GiB', on any one GPU while it runs"
    config.addinivalue_line("markers", f"{MARKER}(size): {text}")


def _budget(item: pytest.Item) -> int | None:
    marker = item.get_closest_marker(MARKER)
    if marker is None:
        return None
    from vramark import UsageError, _units

    sizes = [*marker.args, *marker.kwargs.values()]
    problem = f'{MARKER} takes one size, as in @pytest.mark.{MARKER}("2GiB")'
    if len(sizes) == 1 and marker.kwargs.keys() <= {"size"}:
        try:
            return _units.size(MARKER, sizes[0])
        except UsageError as error:
            problem = str(error)
    pytest.fail(_for_terminal(problem), pytrace=False)


# The wrappers have the older form, since a plugin that an old pytest cannot load would stop all of its runs.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    # Fixtures can add markers, so this comes after them.
    vars(item)["_vram_budget"] = None
    if outcome.excinfo is None:
        try:
            vars(item)["_vram_budget"] = _budget(item)
        except pytest.fail.Exception as failure:
            outcome.force_exception(failure)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    budget = vars(item).get("_vram_budget")
    if budget is None and item.config.getoption("vram_top") is None:
        yield
        return
    import vramark

    excess = None
    # The statement is for an interrupt. Otherwise the block is stopped within it.
    with vramark.measure(item.name, budget=budget) as block:
        yield
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always")
            try:
                block.stop()
            except vramark.BudgetExceeded as error:
                excess = f"{error}.\n\n{block}"
    if excess and (held := max(gpu.start_bytes or 0 for gpu in block.gpus)):
        source = "fixtures, earlier tests, or a framework's cache, which vramark.reset_memory() empties"
        excess += f"\n{vramark._native.format_size(held)} was held before the test began, by {source}."
    figures = {"peak": block.peak_bytes, "growth": block.growth_bytes, "why": [each.message for each in block.warnings]}
    vars(item)["_vram"] = Measured(figures, excess, [vramark.BudgetWarning(str(each.message)) for each in doubts])


def _judge(item: pytest.Item, measured: Measured) -> None:
    problem = measured.excess
    try:
        for doubt in measured.doubts:
            warnings.warn_explicit(doubt, type(doubt), str(item.path), (item.location[1] or 0) + 1)
    except Warning as error:
        problem = problem or str(error)
    if problem:
        pytest.fail(_for_terminal(problem), pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    measured = vars(item).pop("_vram", None)
    # A test's own failure or skip stands. Those of unittest's classes wait in `_excinfo`.
    if measured and call.excinfo is None and not getattr(item, "_excinfo", None):
        call.excinfo = pytest.CallInfo.from_call(lambda: _judge(item, measured), "call").excinfo
    outcome = yield
    if measured:
        outcome.get_result().vram = measured.figures


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    count = config.getoption("vram_top")
    if count is None:
        return
    from vramark._native import format_size

    reports = [report for group in terminalreporter.stats.values() for report in group if hasattr(report, "vram")]
    for key in ("peak", "growth"):
        ranked = [report for report in reports if report.vram[key]]
        ranked.sort(key=lambda report: [report.vram[each] or 0 for each in (key, "growth", "peak")], reverse=True)
        terminalreporter.write_sep("=", f"hungriest tests, by GPU memory {key}")
        terminalreporter.write_line(f"{'peak':>10}  {'growth':>10}  test" if ranked else "None was seen to take any.")
        for report in ranked[: count or None]:
            sizes = (report.vram["peak"], report.vram["growth"])
            peak, growth = ("unknown" if size is None else format_size(size) for size in sizes)
            terminalreporter.write_line(_for_terminal(f"{peak:>10}  {growth:>10}  {report.nodeid}"))
    if unknown := [report for report in reports if report.vram["peak"] is None]:
        terminalreporter.write_line(f"Unknown for {len(unknown)} of {len(reports)} tests.")
    # One test's caveats stand for the rest: a missing driver, or figures that are the whole card's.
    for report in (unknown or ranked)[:1]:
        for message in report.vram["why"]:
            terminalreporter.write_line(_for_terminal(f"{report.nodeid}: {message}"))
