"""The public names, flags and keys. A released one stays for good, so `golden/surface.txt` only ever gains lines."""

import inspect
import json
import re
import subprocess

import pytest

import vramark
from support import ROOT, VRAMARK, python

GOLDEN = ROOT / "tests" / "golden"
ESTIMATE = GOLDEN / "v2-estimate.jsonl"
MANUAL = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
RUST_ROOT = (ROOT / "crates/vramark/src/lib.rs").read_text()
RUST_EXPORTS = re.findall(r"\w+", " ".join(re.findall(r"^pub use self::\w+::([^;]*);", RUST_ROOT, re.M)))


def usage(*command):
    return subprocess.run([VRAMARK, *command, "--help"], capture_output=True, text=True, check=True).stdout


def flags():
    commands = re.findall(r"^  (\w+)  ", usage().partition("Commands:")[2].partition("Options:")[0], re.M)
    for command in [[], *([name] for name in commands if name != "help")]:
        yield " ".join(["vramark", *command])
        for pair in re.findall(r"^ {2,6}(?:(-\w), )?(--?[\w-]+)", usage(*command).partition("\nExample")[0], re.M):
            yield from (" ".join(["vramark", *command, flag]) for flag in pair if flag)


def arguments(name, function):
    yield name
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        where = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
        yield f"{name}({where}{each.replace(annotation=each.empty)})"


def python_names():
    for name in vramark.__all__:
        thing = getattr(vramark, name)
        if not inspect.isclass(thing):
            yield from arguments(f"vramark.{name}", thing)
            continue
        yield from arguments(f"vramark.{name}", thing) if thing is vramark.Monitor else [f"vramark.{name}"]
        own = [base for base in thing.__mro__ if base.__module__.startswith("vramark")]
        for member in {key for base in own for key in [*vars(base), *inspect.get_annotations(base)] if key[0] != "_"}:
            path, value = f"vramark.{name}.{member}", getattr(thing, member, None)
            yield from arguments(path, value) if inspect.isfunction(value) else [path]


def rust_names():
    """rustfmt keeps the source regular, and a lint sees to it that all that is `pub` there is public."""
    for path in ROOT.glob("crates/vramark/src/*.rs"):
        source = re.sub(r"^( *//.*|(pub )?use [^;]*;)\n", "", path.read_text(), flags=re.M)
        for attributes, head, body in re.findall(r"^((?:#\[.*\n)*)(\w[^{;]*)(?:;|\{((?s:.*?))^\})", source, re.M):
            head = plain(head)
            if head.startswith("pub "):
                yield head
                yield from (f"{head}: {trait}" for trait in re.findall(r"\b[A-Z]\w+|non_exhaustive", attributes))
            if head.startswith("pub enum"):
                yield from (f"{head} {{ {variant} }}" for variant in re.findall(r"\w+", body))
            elif head.startswith("pub struct"):
                yield from (f"{head} {{ {field} }}" for field in re.findall(r"pub (\w+: .*),", body))
            elif head.startswith("impl") and head.split()[-1] in RUST_EXPORTS:
                yield from [head] if " for " in head else []
                yield from (
                    f"{head} {{ {plain(method)} }}" for method in re.findall(r"^    (pub fn [^{]*)", body, re.M)
                )


def plain(signature):
    """Without what callers cannot see."""
    return re.sub(r"(?<=\() |,? (?=\))|,$|\bmut (?=\w+[,:)])", "", " ".join(signature.split()))


def keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(path, item)
    elif isinstance(value, dict) and not path.endswith((".versions", ".parameters")):
        # Summaries and phases have one shape wherever they are.
        path = "summary" if "sampling" in value else path.replace(".phases.phases", ".phases")
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys(f"{path}.{key}", inner)


def json_keys(here):
    here.driver.spawn().alloc(1 << 20)
    job, recordings = GOLDEN / "v1-job.jsonl", sorted({*GOLDEN.glob("*.jsonl")} - {ESTIMATE})
    for name, command in [
        ("status", []),
        ("doctor", ["doctor"]),
        ("report", ["report", *recordings]),
        ("compare", ["compare", job, job, "--max-growth=1%"]),
        ("compare", ["compare", job, job, "--max-growth=1G"]),
        ("compare", ["compare", GOLDEN / "v2-lines.jsonl", GOLDEN / "v2-lines-leak.jsonl"]),
        ("compare", ["compare", GOLDEN / "v1-leak.jsonl", GOLDEN / "v2-findings.jsonl"]),
        ("report", ["report", ESTIMATE]),
        ("bench", ["report", GOLDEN / "v2-sweep.json", GOLDEN / "v2-stream.json"]),
        ("estimate", ["estimate", "--no-sandbox", "--card=t4", "--param=n=1..1", *python("alloc({n} * GiB)")]),
        ("fit", ["fit", "--param=n=1..1", *python("alloc({n} * GiB)")]),
    ]:
        yield from keys(name, here.vramark(*command[:1], "--json=result.json", *command[1:]).summary)


def test_the_surface_is_the_pinned_one(machine):
    found = {*flags(), *python_names(), *(f"json {key}" for key in json_keys(machine()))}
    found |= {f"rust {name}" for name in rust_names()}
    assert set(RUST_EXPORTS) <= {*re.findall(r"^rust pub \w+ (\w+)", "\n".join(found), re.M)}
    pinned = set((GOLDEN / "surface.txt").read_text().splitlines())
    assert not sorted(pinned - found), "users' programs rely on these"
    assert not (new := "\n".join(sorted(found - pinned))), f"add these to surface.txt, if they are to stay:\n{new}"


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("crates/*/README.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_flag_is_in_the_manual():
    named = {flag.split()[-1] for flag in flags()} - {"-h", "--help", "-V", "--version"}
    assert [flag for flag in named if not re.search(rf"(?<![\w-]){flag}(?![\w-])", MANUAL)] == []


#: A finding's rate and times are estimates, which a better analysis may move a little.
ESTIMATES = {"bytes_per_second": {"rel": 0.1}, "over_seconds": {"rel": 0.1}, "full_in_seconds": {"rel": 0.1}}
ESTIMATES["at_seconds"] = {"abs": 0.05}


def assert_contains(actual, expected, key=None):
    """Keys are only ever added, and messages may be put better."""
    if isinstance(expected, dict):
        for inner in expected.keys() - {"message"}:
            assert_contains(actual[inner], expected[inner], inner)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair, key)
    else:
        assert actual == (pytest.approx(expected, **ESTIMATES[key]) if key in ESTIMATES and expected else expected), key


@pytest.mark.parametrize("recording", sorted(GOLDEN.glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_golden_recording_opens_whole_and_matches_its_saved_result(machine, recording):
    here, saved = machine(), recording.with_suffix(".json")
    assert_contains(here.vramark("report", recording, "--json=result.json").summary, json.loads(saved.read_text()))
    assert_contains(here.vramark("report", saved, "--json=result.json").summary, json.loads(saved.read_text()))
    changes = here.vramark("compare", saved, recording, "--json=result.json").summary["changes"]
    assert changes and all(change["before"] == change["after"] for change in changes)
