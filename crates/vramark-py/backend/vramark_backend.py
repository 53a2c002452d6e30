"""The build backend: maturin's, with the command built first in the same target folder.

A wheel holds the command and the Python extension, and maturin builds only the latter. Built in this order, the
extension finds all that the two share already compiled.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

import maturin  # type: ignore[import-untyped]
from maturin import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def build_command() -> str:
    """Returns the executable's path."""
    # With both packages selected, every dependency gets the features that it has in maturin's build.
    packages = ["--package=vramark-cli", "--package=vramark-py"]
    cargo = ["cargo", "build", "--release", *packages, "--bin=vramark", "--message-format=json-render-diagnostics"]
    built = subprocess.run(cargo, stdout=subprocess.PIPE, encoding="utf-8")
    if built.returncode:
        raise SystemExit("vramark's command did not build; cargo's errors are above")
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    return str(next(message["executable"] for message in messages if message.get("executable")))


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    # Where maturin fetches Rust, or is given a target or a profile, only build.rs knows how to build the command.
    if shutil.which("cargo") and not maturin.get_maturin_pep517_args(config_settings):
        os.environ["VRAMARK_BUILT_COMMAND"] = build_command()
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
