"""`vramark watch`, on a real pseudo-terminal and without one."""

import fcntl
import os
import pty
import pwd
import select
import signal
import struct
import termios

import pyte
import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import VRAMARK, python, step, until


class Terminal:
    def __init__(self, here, *arguments):
        self.master, self.slave = pty.openpty()
        self.screen, self.raw, self.settings = pyte.Screen(1, 1), b"", termios.tcgetattr(self.slave)
        self.stream = pyte.ByteStream(self.screen)
        self.resize(30, 100)
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        attach = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)  # noqa: E731
        self.process = here.start(
            VRAMARK, "watch", *arguments, env={"TERM": "xterm"}, start_new_session=True, preexec_fn=attach, **streams
        )

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def shows(self, text):
        while select.select([self.master], [], [], 0)[0]:
            self.raw += (data := os.read(self.master, 65536))
            self.stream.feed(data)
        return text in "\n".join(self.screen.display)


@pytest.mark.parametrize("ending", [b"q", b"\x03", signal.SIGTERM])
def test_the_view_follows_resizes_and_restores_the_terminal(machine, ending):
    here = machine(gpus=2)
    worker = here.driver.spawn()
    terminal = Terminal(here)
    address = worker.alloc(12 * GiB)
    until(lambda: terminal.shows("card 12.3 GiB") and terminal.shows(f"{worker.pid}") and terminal.shows("█"))
    until(lambda: terminal.shows(pwd.getpwuid(os.getuid()).pw_name) and terminal.shows(" -c 'import sys"))
    worker.free(address)
    for size in [(1, 1), (3, 12), (6, 70)]:
        terminal.resize(*size)
        until(lambda size=size: terminal.shows("vramark"[: size[1]]))
    until(lambda: terminal.shows("card 332 MiB, peak 12.3 GiB"))
    terminal.resize(30, 100)
    os.write(terminal.master, ending) if isinstance(ending, bytes) else terminal.process.send_signal(ending)
    until(lambda: terminal.shows("whole card"))
    assert terminal.process.wait() == 0 and termios.tcgetattr(terminal.slave) == terminal.settings
    assert b"\x1b[?1049l\x1b[?25h" in terminal.raw


def test_it_ends_when_its_terminal_hangs_up(machine):
    terminal = Terminal(machine(), "--json", "result.json")
    until(lambda: terminal.shows("GPU 0"))
    os.close(terminal.master)
    assert terminal.process.wait() in (0, 125)


def test_in_a_pipe_it_prints_lines_and_records(machine):
    here = machine()
    here.driver.spawn().alloc(GiB)
    result = here.vramark("watch", "--duration", "0.2s", "-o", "watch.jsonl", "--json", "result.json")
    assert result.code == 0 and "GPU 0  card 1.32 GiB" in result.out.splitlines()[0] and "\x1b" not in result.out
    assert (result.gpu["method"], result.gpu["peak_bytes"]) == ("device", GiB + CONTEXT_BYTES + 32 * MiB)
    assert here.vramark("report", "watch.jsonl", "--json", "result.json").summary == result.summary


@pytest.mark.parametrize(("pids", "method"), [("local", "process"), ("host", "inferred")])
def test_it_attaches_to_a_tree_and_ends_with_it(machine, pids, method):
    here = machine(pids=pids, linger=0.3)
    here.driver.spawn().alloc(4 * GiB)
    program = here.start(*python("alloc(GiB); print(flush=True); input(); alloc(GiB); wait_sampled()"))
    program.stdout.readline()
    watch = here.start(VRAMARK, "watch", "--pid", str(program.pid), "--json", "result.json")
    watch.stdout.readline()
    step(program)
    gpu = here.finish(watch).gpu
    assert (gpu["method"], gpu["start_bytes"], gpu["peak_bytes"]) == (
        method,
        GiB + CONTEXT_BYTES,
        2 * GiB + CONTEXT_BYTES,
    )


@pytest.mark.parametrize(
    ("pids", "attached", "at_most"), [("local", False, 5), ("host", False, 5), ("local", True, 1), ("host", True, 4)]
)
def test_on_unified_memory_the_report_has_the_peak_that_was_shown(machine, pids, attached, at_most):
    here = machine(gpus=[Gpu(unified=True)], pids=pids, context_bytes=0)
    here.driver.spawn().alloc(4 * GiB)
    program = here.driver.spawn()
    program.alloc(GiB)
    flags = ["--pid", str(program.pid)] if attached else []
    result = here.vramark("watch", "--duration=0.2s", "--json=result.json", *flags)
    assert "peak 5.00 GiB" in result.out and "unknown" not in result.out
    assert result.gpu["peak_at_most_bytes"] == at_most * GiB


def test_nothing_to_watch(machine):
    assert machine().vramark("watch", "--pid", "4999999").code == 125
    assert machine(gpus=0).vramark("watch").code == 123


def leak_until(program, is_told):
    """It takes a second or two, since a shorter rise is no leak."""
    until(lambda: program.alloc(2 * MiB) and is_told())


def test_a_leak_and_a_broken_budget_show_live_and_set_the_exit_code(machine):
    here = machine()
    program = here.driver.spawn()
    program.alloc(4 * GiB)
    terminal = Terminal(here, "--fail-on-leak", "--json", "result.json")
    leak_until(program, lambda: terminal.shows("likely leak on GPU 0"))
    os.write(terminal.master, b"q")
    until(lambda: terminal.shows("This looks like a leak"))
    assert terminal.process.wait() == 121

    watch = here.start(
        VRAMARK, "watch", "--budget", "1G", "--html", "page.html", "--markdown", "a.md", "--csv", "a.csv"
    )
    assert "GPU 0" in watch.stdout.readline() and "over the budget of 1.00 GiB" in watch.stdout.readline()
    watch.send_signal(signal.SIGINT)
    assert here.finish(watch).code == 121
    assert all("Over the budget" in (here.folder / name).read_text() for name in ["page.html", "a.md"])
    assert here.vramark("watch", "--budget", "20G", "--fail-on-leak", "--duration", "0.1s").code == 0
