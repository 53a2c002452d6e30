"""Stopping and continuing, under a real shell on a real terminal, and signals that come after the command's end."""

import contextlib
import os
import pty
import select
import signal

import psutil
import pytest

from support import VRAMARK, step, until

PROGRAM = """
import os, signal, sys

def main(device=None, batch=None):
    terminal = open("/dev/tty", "r+b", buffering=0)
    how = os.environ["HOW"]
    if how in ("takes", "leaves"):
        os.setpgid(0, 0)
    if how == "takes":
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(terminal.fileno(), os.getpid())
    terminal.write(b"pid=%d;\\n" % os.getpid())
    if how.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, how))
    while (line := terminal.readline().strip()) != b"end":
        terminal.write(b"got " + line + b"\\n")
    return lambda: None

if __name__ == "__main__":
    main()
"""
PROMPT = "prompt> "
CTRL_C = "\x03"
CTRL_Z = "\x1a"
RUN = "run -- python program.py"


class Terminal:
    def __init__(self, here, *command):
        (here.folder / "program.py").write_text(PROGRAM)
        path = f"{os.path.dirname(VRAMARK)}:{os.environ['PATH']}"
        self.pid, self.screen = pty.fork()
        if self.pid == 0:
            os.chdir(here.folder)
            os.execvpe(command[0], command, {**here.driver.env, "PS1": PROMPT, "TERM": "dumb", "PATH": path})
        self.unread = ""

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.screen], [], [], 30)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.screen, 4096).decode(errors="replace")
        before, self.unread = self.unread.split(text, 1)
        return before

    def command(self):
        self.expect("pid=")
        return psutil.Process(int(self.expect(";")))

    def talk(self, word):
        self.type(f"{word}\n")
        self.expect(f"got {word}")

    def close(self):
        first = psutil.Process(self.pid)
        for process in [*first.children(recursive=True), first]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        os.waitpid(self.pid, 0)
        os.close(self.screen)


@pytest.fixture
def shell(machine):
    with contextlib.closing(Terminal(machine(), "bash", "--norc", "--noprofile", "--noediting", "-i")) as terminal:
        terminal.expect(PROMPT)
        terminal.type("unset HISTFILE; stty tostop\n")
        terminal.expect(PROMPT)
        yield terminal


def is_stopped(process):
    return process.status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize(
    ("how", "words", "last_words"),
    [
        *[(how, RUN, "exit 0") for how in ("stays", "takes", "leaves", "SIGSTOP", "SIGTSTP", "SIGTTIN")],
        ("takes", f"{RUN} 2>&1 | cat", "exit 0"),
        ("takes", "bench program.py:main --device cpu --runs 1", "median"),
        ("SIGSTOP", "fit -- python program.py", "nothing to fit"),
    ],
)
def test_the_shell_gets_its_prompt_and_fg_goes_on(shell, how, words, last_words):
    shell.type(f"HOW={how} vramark {words}\n")
    if how != "leaves":
        shell.command()
    if not how.startswith("SIG"):
        shell.talk("one")
        shell.type(CTRL_Z)
    for word in ("two", "three"):
        shell.expect("Stopped")
        shell.expect(PROMPT)
        shell.type("fg\n")
        shell.talk(word)
        shell.type(CTRL_Z if word == "two" else "end\n")
    shell.expect(last_words)
    assert "Stopped" not in shell.expect(PROMPT)


def test_in_the_background_it_stops_for_the_terminal_and_fg_hands_that_over(shell):
    shell.type(f"set -b; HOW=takes vramark {RUN}\n")
    shell.command()
    shell.type(CTRL_Z)
    shell.expect("Stopped")
    shell.type("bg\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.talk("again")


def test_ctrl_c_reaches_the_workers_of_a_command_with_a_group_of_its_own(shell):
    launcher = 'import os; os.setpgrp(); os.system("echo pid\\\\=$$\\\\;; exec sleep 99")'
    shell.type(f"stty -tostop; vramark run -- python -c '{launcher}'\n")
    worker = shell.command()
    shell.type(CTRL_C)
    shell.expect("exit 0")
    assert not worker.is_running()


def test_continuing_the_command_alone_continues_vramark(machine):
    here = machine()
    run = here.start_run("print(os.getpid(), flush=True); input(); print('on')", preexec_fn=os.setpgrp)
    command, vramark = psutil.Process(int(run.stdout.readline())), psutil.Process(run.pid)
    for continued in (command, vramark):
        command.suspend()
        until(lambda: is_stopped(vramark))
        continued.resume()
        until(lambda: not is_stopped(vramark) and not is_stopped(command))
    command.suspend()
    until(lambda: is_stopped(vramark))
    command.kill()
    assert here.finish(run).code == 128 + signal.SIGKILL


def test_without_a_shell_a_stopped_command_is_still_watched(machine):
    here = machine()
    run = here.start_run("print(os.getpid(), flush=True); input(); print('on')", "-o", "run.jsonl")
    command = psutil.Process(int(run.stdout.readline()))
    command.suspend()
    until(lambda: is_stopped(command))
    cards = len(here.recorded("card"))
    here.driver.spawn().alloc(1 << 30)
    until(lambda: len(here.recorded("card")) > cards)
    command.resume()
    assert step(run) == "on\n" and here.finish(run).code == 0


def test_without_a_shell_ctrl_z_does_nothing(machine):
    with contextlib.closing(Terminal(machine(), "env", "HOW=takes", "vramark", *RUN.split())) as terminal:
        terminal.command()
        terminal.type(CTRL_Z)
        terminal.talk("still")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("words", [["report", "pipe"], ["compare", "pipe", "pipe"]])
def test_reading_obeys_a_signal(machine, words, number):
    here = machine()
    os.mkfifo(here.folder / "pipe")
    reading = here.start(VRAMARK, *words)
    with open(here.folder / "pipe", "w"):
        reading.send_signal(number)
        assert reading.wait(timeout=10) == 128 + number


def test_a_signal_after_the_commands_end_is_obeyed_though_the_recording_is_stuck(machine):
    here = machine()
    os.mkfifo(here.folder / "pipe")
    run = here.start_run("print(os.getpid(), flush=True)", "-o", "pipe")
    command = int(run.stdout.readline())
    until(lambda: not psutil.pid_exists(command))
    run.terminate()
    result = here.finish(run)
    assert result.code == 128 + signal.SIGTERM and "not whole: interrupted" in result.err


def test_fit_ends_with_the_code_of_the_signal_that_it_got(machine):
    result = machine().vramark("fit", "--", "sh", "-c", "kill $PPID; exec sleep 60")
    assert result.code == 128 + signal.SIGTERM
