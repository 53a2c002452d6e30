# Needs Rust, Python 3.10 or later, make and a C linker. Everything else goes into .venv and target.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HEAVY := .venv-frameworks

export PATH := $(CURDIR)/$(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/crates/vramark-sim
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export PIP_ROOT_USER_ACTION := ignore
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test test-cluster test-browser test-frameworks test-windows lint lint-targets bench install format

demo: install
	@$(BIN)/python demo/demo.py

test: lint install
	cargo test --quiet --workspace --exclude vramark-py $(CARGO_TEST_FLAGS)
	$(BIN)/pytest -q $(PYTEST_FLAGS) --ignore=tests/cluster --ignore=tests/frameworks --ignore=tests/browser --ignore=tests/windows

# The HTML report in a real browser: Chromium from PATH, or the one that CHROMIUM names.
test-browser: install
	$(BIN)/pytest -q tests/browser

# With real PyTorch, torchvision and JAX on the CPU. It needs micromamba, since PyPI's PyTorch needs CUDA's libraries.
test-frameworks: install $(HEAVY)/ready
	@$(HEAVY)/bin/python -m pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(HEAVY)/bin/python -m pytest -q tests/frameworks

# With a real Slurm, whose daemons it starts on loopback and stops again. It needs root, and Debian's slurmctld, slurmd,
# slurm-client and munge.
test-cluster: install
	$(BIN)/pytest -q tests/cluster

# The Windows build, under Wine. It needs micromamba, and root unless Wine and MinGW are installed.
test-windows: $(VENV)/ready
	tests/windows/run.sh $(ARGS)

# The systems that no test here runs on. It needs Debian's gcc-aarch64-linux-gnu, which links the tracer.
OTHER_TARGETS := aarch64-apple-darwin aarch64-unknown-linux-gnu
lint-targets:
	rustup target add $(OTHER_TARGETS)
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc cargo clippy --quiet $(OTHER_TARGETS:%=--target=%) \
		--workspace --exclude vramark-sim --all-targets -- -D warnings

lint: $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings
	clippy-driver crates/vramark-trace/src/lib.rs --edition 2024 --crate-type cdylib --cfg preload -C panic=abort \
		--emit metadata --out-dir target/preload -D warnings -D clippy::undocumented_unsafe_blocks
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy

bench: install
	@$(BIN)/python -m bench $(ONLY)

format: $(VENV)/ready
	cargo fmt --all
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet

# Builds the wheel into dist, and installs it into .venv.
install: $(VENV)/ready
	@rm -f dist/*.whl
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --wheel-dir dist .
	@$(BIN)/pip install --quiet --no-deps --force-reinstall dist/*.whl

$(VENV)/ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt
	@touch $@

$(HEAVY)/ready: requirements-frameworks.txt
	@command -v micromamba >/dev/null || { echo "This target needs micromamba on PATH."; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/$(HEAVY) --channel conda-forge \
		python=3.12 pip pytorch-cpu 'torchvision=*=cpu*'
	$(HEAVY)/bin/python -m pip install --quiet -r requirements-frameworks.txt
	@touch $@
