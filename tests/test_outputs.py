"""An output destroys nothing but the earlier result of its own name."""

import json
import os
import resource
import signal
import socket

import pytest

from support import ROOT, VRAMARK

RECORDING = (ROOT / "tests/golden/v1.jsonl").read_text()


@pytest.fixture
def here(machine):
    here = machine()
    (here.folder / "run.jsonl").write_text(RECORDING)
    return here


def shell(here, script, **options):
    return here.finish(here.start("bash", "-c", f'vramark() {{ "$0" "$@"; }}; {script}', VRAMARK, **options))


@pytest.mark.parametrize(
    ("command", "sign"),
    [
        ("run --json /dev/stdout -- true >> log", '"schema"'),
        ("run --html /dev/stderr -- true 2>> log", "<html"),
        ("run -o /dev/fd/7 -- true 7>> log", '"end"'),
        ("run --json /proc/self/fd/1 --csv /dev/stderr -- true >> log 2>&1", '"schema"'),
        ("run --json link -- true >> log", '"schema"'),
        ("run --json log -- true >> log", '"schema"'),
        ("run --json /proc/$$/fd/8 -- true", '"schema"'),
        ("report run.jsonl --markdown /dev/stdout >> log", "|"),
        ("watch --duration 10ms -o /dev/stdout >> log", '"end"'),
        ("query --query-gpu=name --format=csv -f /dev/stdout >> log", "name"),
    ],
)
def test_a_stream_is_only_added_to(here, command, sign):
    (here.folder / "link").symlink_to("/dev/stdout")
    result = shell(here, f"echo earlier > log; exec 8>> log; vramark {command}; exit $?")
    log = (here.folder / "log").read_text()
    assert result.code == 0 and log.startswith("earlier\n") and sign in log


def test_a_stream_keeps_its_order_without_appending(here):
    shell(here, "{ echo first; vramark run --json /dev/stdout -- echo second; echo last; } > log")
    first, second, *result, last = (here.folder / "log").read_text().splitlines()
    assert (first, second, json.loads("".join(result))["exit_code"], last) == ("first", "second", 0, "last")


def test_standard_output_may_be_a_socket_and_has_the_result_alone(here):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert here.vramark("report", "run.jsonl", "--json", "/dev/stdout", stdout=theirs).code == 0
        assert json.loads(ours.recv(1 << 20))["complete"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("report run.jsonl --json hard", "an input"),
        ("compare soft run.jsonl --csv hard", "an input"),
        ("report - --html run.jsonl < hard", "an input"),
        ("report run.jsonl --json - >> hard", "an input"),
        ("bench run.jsonl --json soft", "an input"),
        ("run -o run.jsonl -- touch ran < soft", "an input"),
        ("run -o /dev/stdin -- touch ran < soft", "only for reading"),
        ("run -o /dev/fd/9 -- touch ran", "not open"),
        ("run -o hard --json soft -- touch ran", "named twice"),
        ("run --json /dev/stdout -o soft -- touch ran >> hard", "named twice"),
        ("run -o new --json dangling -- touch ran", "named twice"),
        ("run -o hard -- touch ran ./run.jsonl", "in the command"),
        ("run --csv soft -- touch ran --reference=run.jsonl", "in the command"),
        ("run --json hard -- sh -c 'touch ran;cat<\"soft\"'", "in the command"),
        ("run -o hard -- python -m train", "in the command"),
        ("run -o hard -- python -um train", "in the command"),
        ("run -o hard -- python -mtrain", "in the command"),
        ("run -o hard -- sh -c 'touch ran; python -m train'", "in the command"),
        ("run --json hard -- python -m bin", "in the command"),
        ("run --json hard -- sh -c 'touch ran; cat \"my data\"'", "in the command"),
        ("run -o hard -- tool", "in the command"),
        ("fit --json hard -- touch ran run.jsonl", "in the command"),
    ],
)
def test_a_file_that_is_needed_is_refused_under_any_name(here, command, cause):
    names = "hard train.py bin/tool bin/__main__.py 'my data'"
    setup = f'mkdir bin; for name in {names}; do ln run.jsonl "$name"; done; chmod +x hard'
    result = shell(here, f"{setup}; PATH=$PWD/bin:$PATH; ln -s run.jsonl soft; ln -s new dangling; vramark {command}")
    assert result.code == 125 and cause in result.err
    assert (here.folder / "run.jsonl").read_text() == RECORDING
    assert not {"ran", "new"} & set(os.listdir(here.folder))


@pytest.mark.parametrize("flag", ["-o", "--json"])
@pytest.mark.parametrize("script", [['echo weights > "$0"', "model"], ["echo weights >model; :"]])
def test_a_new_file_that_the_command_names_is_the_commands_if_it_makes_it(here, flag, script):
    made = here.vramark("run", flag, "model", "--", "sh", "-c", *script)
    [beside] = here.folder.glob("model.*")
    assert (made.code, (here.folder / "model").read_text()) == (125, "weights\n")
    assert beside.name in made.err and "exit_code" in beside.read_text()

    assert here.vramark("run", flag, "train", "--", "echo", "train").code == 0
    assert [path.name for path in here.folder.glob("train*")] == ["train"]


def test_an_earlier_result_is_replaced_whole(here):
    (here.folder / "result.json").write_text("x" * 100_000)
    assert here.run(["true"], "-o", "run.jsonl").summary["command"] == ["true"]
    assert here.vramark("report", "run.jsonl", "--json", "result.json").summary["command"] == ["true"]


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_past_the_limit_on_file_size_it_reports_and_names_each_output(here):
    result = here.vramark("run", "-o", "a", "--json", "b", "--html", "c", "--", "true", preexec_fn=limit_files(100))
    assert result.code == 125 and "exit 0 in" in result.err and "ulimit -f" in result.err
    assert all(f"cannot write {name}" in result.err for name in "abc")
    result = here.vramark("report", "run.jsonl", "--json", "b", preexec_fn=limit_files(100))
    assert result.code == 125 and "peak" in result.out


@pytest.mark.parametrize(("trap", "code"), [("", 128 + signal.SIGXFSZ), ("trap '' XFSZ;", 1)])
def test_the_command_meets_the_limit_as_it_would_have(here, trap, code):
    assert shell(here, f"{trap} ulimit -c 0 -f 1; vramark run -- head -c 9999 /dev/zero > big").code == code


def test_vramarks_writes_do_not_kill_a_python_program_at_the_limit(here):
    code = """
        import resource, vramark
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with vramark.measure() as m: pass
        try: m.save("block.jsonl")
        except vramark.WriteError: print("refused")
    """
    result = here.run(code)
    assert (result.code, result.out) == (0, "refused\n")


def test_saving_a_block_to_a_stream_only_adds_to_it(here):
    (here.folder / "log").write_text("earlier\n")
    with open(here.folder / "log", "a") as log:
        here.script("vramark.measure().start().stop().save('/dev/stdout')", stdout=log)
    assert (here.folder / "log").read_text().startswith('earlier\n{"vramark"')
