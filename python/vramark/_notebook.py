"""The `%%vramark` magic. A cell magic cannot await, so this one starts a measurement and lets IPython run the cell."""

import argparse
import keyword
import re
import shlex
import textwrap
import types
import warnings
from typing import Any, NoReturn

from ._errors import BudgetExceeded, UsageError
from ._measure import Measurement, edges, measure

USAGE = "%%vramark [NAME] [--budget SIZE] [--to VARIABLE]"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _options(line: str) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    parser.add_argument("name", nargs="*")
    parser.add_argument("--budget")
    parser.add_argument("--to")
    options = parser.parse_intermixed_args(shlex.split(line, comments=True))
    if options.to is not None and (not options.to.isidentifier() or keyword.iskeyword(options.to)):
        raise UsageError(f"--to: {options.to!r} cannot be a variable's name")
    return options


def _has_nothing_below(cell: str) -> bool:
    lines = [line for line in cell.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    return bool(lines and re.match(r"%%?vramark(\s|$)", lines[-1]))


def _has_code_for_a_name(line: str, cell: str) -> bool:
    """`%timeit f(x)` runs its line, so people expect that here too."""
    name = re.sub(r"--\w+[= ]+\S+|#.*", "", line)
    return not cell.lstrip().startswith("%%vramark") and bool(re.search(r"[(\[@*]|=\D|\.py\b", name))


def _warn(problem: str) -> None:
    remedy = "Put the code on the lines below %%vramark, which must start the cell."
    # Without a registry, it is shown each time that the cell is run.
    warnings.warn_explicit(f"{problem} {remedy}", UserWarning, "%vramark", 1)


def _start(shell: Any, line: str) -> None:
    """Measures from now to the end of the running cell."""
    from IPython.core import error

    cell = shell.displayhook.exec_result
    try:
        if cell is None:
            raise UsageError("no cell is running; use vramark.measure()")
        is_empty = _has_nothing_below(cell.info.raw_cell)
        if _has_code_for_a_name(line, cell.info.raw_cell):
            _warn(f"{line.strip()!r} was not run: what follows %vramark on its line is only a name.")
        elif is_empty:
            _warn("There is nothing to measure: what follows %vramark on its line is only a name.")
        options = _options(line)
        block = measure(" ".join(options.name) or "cell", budget=options.budget)
    except ValueError as problem:
        raise error.UsageError(f"{problem}\nusage: {USAGE}") from None
    event = "post_execute" if cell.info.silent else "post_run_cell"

    @edges.stop
    def finish(block: Measurement, ended: object = None) -> None:
        # Cells that this one runs end too.
        if ended is not None and ended is not cell:
            return
        shell.events.unregister(event, callback)
        verdict = None
        try:
            block.__exit__(None, cell.error_in_exec, None)
        except (BudgetExceeded, Warning) as problem:
            verdict = problem.with_traceback(None)
        if options.to:
            shell.user_ns[options.to] = block
        if not is_empty:
            shell.display_pub.publish({"text/plain": str(block), "text/html": block._repr_html_()})
        if verdict and cell.success:
            cell.error_in_exec = verdict
            shell.last_execution_succeeded = False
            shell.showtraceback((type(verdict), verdict, None), exception_only=True)

    @edges.start
    def begin(block: Measurement) -> None:
        block.start()
        shell.events.register(event, callback)

    callback = types.MethodType(finish, block)
    begin(block)


def register(shell: Any) -> None:
    def rewrite(lines: list[str]) -> list[str]:
        if not lines or not re.match(r"%%vramark(\s|$)", lines[0]):
            return lines
        body = "".join(lines[1:])
        if body.startswith((" ", "\t")):
            body = textwrap.dedent(body)
        if body.lstrip().startswith("%%"):
            body = shell.transform_cell(body)
        return [lines[0][1:], *body.splitlines(keepends=True)]

    def vramark(line: str, cell: str | None = None) -> None:
        """Measures a cell's peak GPU memory, host memory and time.

        %%vramark [NAME] [--budget SIZE] [--to VARIABLE]

        --budget  fail the cell if the process holds more than this, like 8GiB, on any one GPU
        --to      keep the measurement in this variable

        As `%vramark`, it measures the rest of the cell. Unlike `%timeit`, it runs no code from its own line.
        """
        if cell is None:
            _start(shell, line)
        else:
            # Only `run_cell_magic` comes this way, as in a notebook that was exported as a script.
            shell.run_cell(f"%%vramark {line}\n{cell}").raise_error()

    # With this, a terminal still sees a cell magic when it decides whether the input is complete.
    vars(rewrite)["has_side_effects"] = True
    shell.input_transformers_cleanup.append(rewrite)
    shell.register_magic_function(vramark, "line_cell")
