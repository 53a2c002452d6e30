"""An interrupt at any instruction of a block's edge leaves nothing running."""

import sys

import pytest

from support import ROOT

#: Each way to measure, with the files whose instructions the ways before it have not covered.
WAYS = {
    "statement": "_measure.py,_nesting.py,_sampler.py",
    "failing_statement": "_measure.py",
    "calls": "_measure.py",
    "decorator": "_decorate.py",
    "coroutine": "_decorate.py",
    "generator": "_decorate.py,_nesting.py",
    "async_generator": "_decorate.py",
    "benchmark": "_bench.py",
    "monitor": "_query.py",
    "plugin": "pytest_vramark/__init__.py",
    "notebook": "_notebook.py",
}


@pytest.mark.parametrize("way", WAYS)
def test_an_interrupt_at_each_instruction(machine, way):
    here = machine()
    result = here.finish(here.start(sys.executable, ROOT / "tests/clients/interrupted.py", way, WAYS[way]))
    assert result.code == 0, result.err
    assert int(result.out) > 50


def test_a_misplaced_call_does_not_stop_a_running_block(machine):
    machine().script("""
        with vramark.measure() as block:
            pytest.raises(vramark.UsageError, block.start)
            with pytest.raises(vramark.UsageError), block: pass
            assert hasattr(block, "__exit__") and "running" in repr(block)
        assert block.complete
    """)
