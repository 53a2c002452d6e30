name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make test test-install

  # Builds each wheel as users get it, and tests that wheel on its own system.
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error
      # On Linux the wheel was built in a container, and `target` is root's.
      - run: cargo test --locked --target-dir target-tests --workspace --exclude vramark-sim
      - name: Test the wheel
        run: |
          python -m venv .venv
          python=.venv/bin/python
          if [ "$RUNNER_OS" = Windows ]; then python=.venv/Scripts/python; fi
          "$python" -m pip install dist/*.whl pytest pytest-timeout
          "$python" -X utf8 -m pytest tests/test_portable.py
      # The runner has no NVIDIA driver for this to replace. It does have a pdh.dll, so the counters' tests are left out.
      - name: Test it on the simulated driver
        if: runner.os == 'Windows'
        run: |
          cargo build --locked --package vramark-sim --examples
          cp target/debug/examples/nvml.dll "$SYSTEMROOT/System32/nvml.dll"
          cp target/debug/examples/cuda.dll "$SYSTEMROOT/System32/nvcuda.dll"
          .venv/Scripts/python -X utf8 -m pytest tests/windows --ignore tests/windows/test_counters.py

  sdist:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
