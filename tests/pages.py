"""Reads the examples out of a page of the manual, and sets the output that it shows against the real one."""

import json
import re
from dataclasses import dataclass, field

BLOCK = re.compile(r"^(?:<!-- test (\{.*\}) -->\n)?```(\w*)\n((?s:.*?))^```$", re.M)
#: Figures differ from run to run, and so do their units and their charts.
FIGURE = re.compile(r"[-+]?\d[\d,.]*(?:e[-+]?\d+)?(?: (?:[KMGT]iB|B|[nµm]?s|min|h|[kM]?J)\b)?")
#: But a report's peak is the same in every run.
PEAK = re.compile(r"  peak +[\d.]+ [MG]iB")
CHART = re.compile("[▁-▏░▒▓·]+")


@dataclass
class Example:
    line: int
    language: str
    #: A command, or a program's text.
    code: str
    #: What the page says that it prints.
    shown: str = ""
    #: From the comment above it.
    options: dict = field(default_factory=dict)


def commands(language, text):
    """Each with the output that is shown below it."""
    text = text.replace("\\\n", "")
    if language == "console":
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
    pattern = r"^ *- run: (.*)" if language == "yaml" else r"^[^#\n].*"
    return [(command, "") for command in re.findall(pattern, text, re.M)]


def examples(page):
    found = []
    for block in BLOCK.finditer(page):
        options, language, text = json.loads(block[1] or "{}"), block[2], block[3]
        line = page.count("\n", 0, block.start()) + 1
        if language in ("console", "sh", "yaml") and "file" not in options:
            found += [Example(line, "sh", command, shown, options) for command, shown in commands(language, text)]
        elif language == "text" and not options and found and not found[-1].shown:
            found[-1].shown = text
        else:
            found.append(Example(line, language, text, options=options))
    return found


def shape(text):
    return " ".join(CHART.sub(" ", FIGURE.sub("#", " ".join(text.split()))).split())


def first_missing(shown, printed):
    """The first line that is shown and was not printed after those before it. `...` stands for any text."""
    rest = shape(printed)
    for line in shown.splitlines():
        if (peak := PEAK.match(line)) and peak[0] not in printed:
            return line
        for part in line.split("..."):
            _, found, after = rest.partition(shape(part)) if shape(part) else ("", True, rest)
            if not found:
                return line
            rest = after
    return None
