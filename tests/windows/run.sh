#!/usr/bin/env bash
# Builds for Windows and tests under Wine. With arguments it skips clippy and the Rust tests, and gives them to pytest.
# With BUILD_ONLY set, it runs no test.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/windows/setup.sh

# The simulator's libraries, as EXAMPLE:NAME. They go where the real ones are, in Wine's System32.
SIMULATED=(nvml:nvml.dll cuda:nvcuda.dll pdh:pdh.dll)
# Wine would prefer its own pdh.dll, which has no GPU counters.
WINEDLLOVERRIDES+=';pdh=n,b'

built=$(realpath -m "${CARGO_TARGET_DIR:-target}/$WINDOWS_TARGET")
# Its name tries every test with a space and with letters outside ASCII.
venv="$built/가상 環境"
export PYO3_CROSS_PYTHON_VERSION=3.12 CARGO_PROFILE_DEV_DEBUG=false

# Windows's Python cannot use a file or a terminal of Linux's as a standard stream.
windows() { : | env -u PYTHONPATH $WINE_COMMAND "$@" 2>&1 | cat; }

if [ $# = 0 ]; then
    cargo clippy --quiet --target $WINDOWS_TARGET --workspace --all-targets -- -D warnings
    # The wheel's build script builds the command in this folder, and so finds the dependencies done.
    cargo test --quiet --target $WINDOWS_TARGET --target-dir "$built/debug/executable" \
        --package vramark --package vramark-core --package vramark-probe --package vramark-cli --tests ${BUILD_ONLY:+--no-run}
    set -- tests/windows tests/test_portable.py
fi

cargo build --quiet --target $WINDOWS_TARGET --package vramark-sim --examples
for library in "${SIMULATED[@]}"; do
    cp --remove-destination "$built/debug/examples/${library%:*}.dll" \
        "$WINEPREFIX/drive_c/windows/system32/${library#*:}"
done

rm -rf "$built/wheel"
maturin build --quiet --target $WINDOWS_TARGET --out "$built/wheel"
if [ ! -e "$venv/Lib/site-packages/pytest" ]; then
    windows "$WINDOWS_TOOLS/python/python.exe" -m venv --without-pip "$(winepath -w "$venv")"
    pip install --quiet --target "$venv/Lib/site-packages" colorama pip pytest pytest-timeout
fi
windows "$venv/Scripts/python.exe" -m pip install --quiet --no-index --force-reinstall --no-warn-script-location \
    "$(winepath -w "$built"/wheel/*.whl)"
[ -n "${BUILD_ONLY:-}" ] || windows "$venv/Scripts/python.exe" -X utf8 -m pytest -q -p no:cacheprovider "$@"
