# Needs Rust, Python 3.10 or later, make and a C linker. Everything else goes into .venv and target.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HEAVY := .venv-frameworks
KIT := dist/hardware-kit
# The tests that `make test` leaves to other targets.
APART := test_install.py browser cluster frameworks hardware kit manual pythons windows
# The versions whose stacks are read, free-threaded ones too, and an unknown one on either side.
PYTHONS := 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
# How many tests run at once. Most spend their time waiting.
WORKERS ?= 3

export PATH := $(CURDIR)/$(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/crates/vramark-sim
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export PIP_ROOT_USER_ACTION := ignore
export ORT_DISABLE_TELEMETRY := 1
# The tests start thousands of Pythons, which must not each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-install test-cluster test-browser test-frameworks test-windows hardware-kit test-hardware-kit
.PHONY: test-manual test-pythons pythons lint lint-targets bench install install-beside-frameworks simulator format

demo: install
	@$(BIN)/python demo/demo.py

# The Rust tests reuse what the wheel's build has compiled. Those of `test-windows` have overflow checks.
test: lint install simulator
	cargo test --quiet --release --workspace
	$(BIN)/pytest -q -n $(WORKERS) $(PYTEST_FLAGS) $(APART:%=--ignore=tests/%)

# Each way of installing: the wheel, the sdist, git and cargo.
test-install: install
	$(BIN)/pytest -q tests/test_install.py

# The HTML report in a real browser: Chromium from PATH, or the one that CHROMIUM names.
test-browser: install simulator
	$(BIN)/pytest -q tests/browser

# The CUDA builds of PyTorch and ONNX Runtime, on the simulated runtime. They are 800 MB to download.
test-frameworks: install-beside-frameworks simulator
	$(HEAVY)/bin/pytest -q -n 2 $(PYTEST_FLAGS) tests/frameworks

# Every example of the README and of docs, with the same frameworks.
test-manual: install-beside-frameworks simulator
	$(HEAVY)/bin/pytest -q -n 2 --dist loadgroup $(PYTEST_FLAGS) tests/manual

# `--lines` on each version of Python. They come from conda-forge, which needs micromamba.
test-pythons: install simulator pythons
	$(BIN)/pytest -q -n 2 $(PYTEST_FLAGS) tests/pythons

pythons: $(PYTHONS:%=.pythons/%/bin/python)

.pythons/%/bin/python:
	micromamba create --quiet --yes --channel conda-forge --prefix $(CURDIR)/.pythons/$* \
		'python=$(*:t=)$(if $(filter %t,$*),=*_cp3*t)'

# One folder that tests vramark on a real GPU, with no network. docs/accuracy.md says how to use it.
hardware-kit: install
	rm -rf $(KIT)
	$(BIN)/pip download --quiet --only-binary=:all: --implementation py --platform any --python-version 3.10 \
		--dest $(KIT)/wheels -r tests/hardware/requirements.txt
	cp dist/*.whl $(KIT)/wheels
	cp -r tests/hardware $(KIT)/tests
	mv $(KIT)/tests/run.py $(KIT)

# The kit on the simulator, so that it works the first time on a GPU.
test-hardware-kit: hardware-kit simulator $(HEAVY)/ready
	$(BIN)/pytest -q tests/kit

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
	rustfmt --check --edition 2024 tests/clients/library.rs
	cargo clippy --quiet --workspace --all-targets -- -D warnings
	cargo clippy --quiet --package vramark-sim --no-default-features --all-targets -- -D warnings
	clippy-driver crates/vramark-trace/src/lib.rs --edition 2024 --crate-type cdylib --cfg preload -C panic=abort \
		--emit metadata --out-dir target/preload -D warnings -D clippy::undocumented_unsafe_blocks
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy

bench: install $(HEAVY)/ready
	@$(BIN)/python -m bench $(ONLY)

format: $(VENV)/ready
	cargo fmt --all
	rustfmt --edition 2024 tests/clients/library.rs
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet

# Builds the wheel into dist, and installs it into .venv.
install: $(VENV)/ready
	@rm -f dist/*.whl
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --wheel-dir dist .
	@$(BIN)/pip install --quiet --no-deps --force-reinstall dist/*.whl

install-beside-frameworks: install $(HEAVY)/ready
	@$(HEAVY)/bin/pip install --quiet --no-deps --force-reinstall dist/*.whl

simulator: $(VENV)/ready
	@$(BIN)/python -m simdriver

$(VENV)/ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt
	@touch $@

# torchvision carries two of NVIDIA's libraries, which must never run on the simulated driver.
$(HEAVY)/ready: requirements-frameworks.txt requirements-cuda.txt
	$(PYTHON) -m venv --clear $(HEAVY)
	$(HEAVY)/bin/pip install --quiet --no-compile -r requirements-frameworks.txt
	$(HEAVY)/bin/pip install --quiet --no-compile --no-deps -r requirements-cuda.txt
	find $(HEAVY)/lib/*/site-packages/torchvision.libs \( -name 'libcudart*' -o -name 'libnvjpeg*' \) \
		-exec ln -sf $(abspath $(or $(CARGO_TARGET_DIR),target))/sim/runtime/libcudart.so.13 {} \;
	@touch $@
