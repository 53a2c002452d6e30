"""The pytest plugin, in runs of pytest of their own."""

import re
import sys
import textwrap

import pytest

HEAD = """
import sys, unittest, pytest
from simdriver.client import *
budget = pytest.mark.vram_budget
def hold(gibibytes):
    address = alloc(gibibytes * GiB); wait_sampled(); free(address)
"""


def run(here, code, *flags):
    """Returns the result, and each test's outcome by its name."""
    (here.folder / "test_it.py").write_text(HEAD + textwrap.dedent(code))
    result = here.finish(here.start(sys.executable, "-m", "pytest", "-v", "-rN", "--strict-markers", *flags))
    assert "pytest_vramark" not in result.out + result.err and "INTERNALERROR" not in result.out, result.err
    lines = [
        re.findall(r"::(\S+)|\b(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", line) for line in result.out.split("\n")
    ]
    pairs = [tuple(map("".join, zip(*found, strict=True))) for found in lines if len(found) == 2]
    return result, dict(pairs)


@pytest.mark.parametrize("flags", [[], ["-n", "1"]])
def test_budgets_on_modules_classes_tests_and_parameters(machine, flags):
    code = """
        pytestmark = budget("2GiB")
        @pytest.fixture
        def model():
            address = alloc(2 * GiB); yield; free(address)
        def test_within(): hold(1)
        def test_over(): hold(3)
        def test_fixture(model): wait_sampled()
        @pytest.mark.parametrize("size", [3, 5])
        @budget(size=4 * GiB)
        def test_sizes(size): hold(size)
        def test_own_failure(): hold(3); assert 1 == 2, "its own"
        def test_skip(): hold(3); pytest.skip()
        @pytest.mark.xfail(strict=True)
        def test_known(): hold(3)
        @budget("1GiB")
        class Case(unittest.TestCase):
            def test_over(self): hold(1)
            def test_own_failure(self): hold(1); self.fail("the case's own")
            @unittest.skip("")
            def test_skip(self): pass
    """
    result, outcomes = run(machine(), code, *flags)
    assert outcomes == {
        **dict.fromkeys(["test_within", "test_sizes[3]"], "PASSED"),
        **dict.fromkeys(["test_over", "test_fixture", "test_sizes[5]", "test_own_failure"], "FAILED"),
        **dict.fromkeys(["Case::test_over", "Case::test_own_failure"], "FAILED"),
        **dict.fromkeys(["test_skip", "Case::test_skip"], "SKIPPED"),
        "test_known": "XFAIL",
    }
    assert "test_over held 3.29 GiB of GPU memory, 1.29 GiB over its budget of 2.00 GiB" in result.out
    assert "2.29 GiB was held before the test began" in result.out
    assert "AssertionError: its own" in result.out and "AssertionError: the case's own" in result.out
    assert "test_own_failure held" not in result.out and "BudgetWarning" not in result.out


def test_a_wrong_budget_is_an_error_of_that_test(machine):
    code = """
        @budget("lots")
        def test_word(): pass
        @budget
        def test_bare(): pass
        @budget(limit="1GiB")
        def test_keyword(): pass
        @budget(None)
        def test_none(): pass
        def test_other(): pass
    """
    here = machine()
    result, outcomes = run(here, code)
    assert list(outcomes.values()) == ["ERROR"] * 4 + ["PASSED"]
    assert re.search("vram_budget: .*lots", result.out) and "takes one size" in result.out
    assert "not a number of tests" in run(here, code, "--vram-top=-1")[0].err


@pytest.mark.parametrize("settings", [{}, {"init_error": 9}])
def test_a_budget_that_cannot_be_judged_warns_or_fails_on_request(machine, settings):
    here, code = machine(**settings), "@budget('1GiB')\ndef test_idle(): pass"
    result, _ = run(here, code, "--vram-top=1")
    assert result.code == 0 and "test_it.py:7: BudgetWarning: test_idle: " in result.out
    assert ("Unknown for 1 of 1 tests" in result.out) == bool(settings)
    assert run(here, code, "-W", "error::vramark.BudgetWarning")[1] == {"test_idle": "FAILED"}


@pytest.mark.parametrize("flags", [[], ["-n", "1"]])
def test_the_hungriest_tests_are_listed(machine, flags):
    code = """
        def test_context(): context(); wait_sampled()
        def test_keeps(): alloc(4 * GiB); wait_sampled()
        def test_adds(): hold(1); assert False
    """
    result, _ = run(machine(), code, "--vram-top=2", *flags)
    adds, keeps = ("5.29", "1.00", "adds"), ("4.29", "4.00", "keeps")
    assert re.findall(r"(\S+) GiB +(\S+) GiB  test_it.py::test_(\w+)", result.out) == [adds, keeps, keeps, adds]


def test_unused_it_loads_nothing(machine):
    code = """
        import os
        def test_it(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("vramark") and "vramark" not in sys.modules
            assert "libnvidia-ml" not in open("/proc/self/maps").read() and len(os.listdir("/proc/self/task")) == 1
    """
    assert run(machine(), code)[1] == {"test_it": "PASSED"}
