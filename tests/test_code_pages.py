"""Whatever vramark gives to Python can be printed, in any code page."""

import sys

import pytest

PRINT_EVERYTHING = """
    import pickle, warnings
    with vramark.measure("모델") as m:
        with vramark.measure("読込 " * 40): alloc(GiB); wait_sampled()
    unstarted = vramark.measure("모델")
    timed = vramark.bench({"모델": lambda: time.sleep(1e-5), "b": list}, runs=3, quiet=True)
    things = [m, unstarted, m.phases, m.gpus, pickle.loads(pickle.dumps(m)), timed, timed.results, vramark.memory()]
    for failure in (
        lambda: vramark.measure("모델", budget=1).start().stop(),
        lambda: vramark.measure(interval="1ns"),
        lambda: m.save("모델/\\udc80/x"),
    ):
        things.append(pytest.raises(vramark.Error, failure).value)
    for thing in [*things, vramark.BudgetWarning("모델 µs"), vramark.gpus()]:
        print(thing, repr(thing))
    vramark.measure("모델", quiet=False).start().stop()
"""


@pytest.mark.parametrize(
    ("encoding", "signs"),
    [
        ("cp949", ["vramark  모델", "#", " us", "±"]),
        ("cp932", ["読込", "\\ubaa8\\ub378", "#", " us"]),
        ("cp1252", ["\\ubaa8\\ub378", "#", " µs"]),
        ("ascii", ["\\ubaa8\\ub378", "#", " us", "+-"]),
        ("utf-8", ["vramark  모델", "読込", "█", " µs", "±"]),
    ],
)
def test_everything_can_be_printed(machine, encoding, signs):
    result = machine().script(PRINT_EVERYTHING, env={"PYTHONIOENCODING": encoding}, encoding=encoding)
    assert [sign for sign in signs if sign not in result.out] == []
    assert result.err.count("?") <= len("모델") and "\\u25" not in result.out + result.err


def test_a_failed_budget_stays_a_report_in_pytest(machine):
    here = machine()
    test = "@pytest.mark.vram_budget(1)\ndef test_모델(): alloc(GiB); wait_sampled()"
    (here.folder / "test_it.py").write_text(f"import pytest\nfrom simdriver.client import *\n{test}", encoding="utf-8")
    pytests = here.start(
        sys.executable, "-m", "pytest", "--vram-top=1", env={"PYTHONIOENCODING": "cp949"}, encoding="cp949"
    )
    out = here.finish(pytests).out
    assert "\nvramark  test_모델" in out and "\\n" not in out and "\\u" not in out
