"""Text that a stream can carry, whatever its code page."""

import sys

#: A chart's bars are replaced together, or their heights could not be compared.
BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.-:=+*#"
PLAIN_SIGNS = {"░": ".", "µ": "u", "±": "+-", "°": "", "…": "...", "→": "->"}


def _can_encode(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeError:
        return False
    return True


def for_stream(text: str, stream: object, errors: str = "backslashreplace") -> str:
    """vramark's own signs become ASCII where need be. `errors` is for any other character, as in `str.encode`."""
    encoding = getattr(stream, "encoding", None)
    if not isinstance(encoding, str) or _can_encode(text, encoding):
        return text
    plain = {sign: spelt for sign, spelt in PLAIN_SIGNS.items() if not _can_encode(sign, encoding)}
    if not _can_encode(BARS, encoding):
        plain.update(zip(BARS, PLAIN_BARS, strict=True))
    return text.translate(str.maketrans(plain)).encode(encoding, errors).decode(encoding)


def printable(text: str) -> str:
    """For `str` and `repr`, which cannot know where their text will go, and assume `print`."""
    return for_stream(text, sys.stdout)
