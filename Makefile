PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests start Python hundreds of times, and it would compile the project anew each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow image e2e bench chaos lint generate

demo: $(VENV)/.installed
	$(BIN)/snapctl demo

# Most tests wait on a server, so more workers than cores pay off. GOGC trades the servers' memory for time.
test: $(VENV)/.installed-dev
	$(BIN)/python -m tests.support.programs
	GOGC=$(or $(GOGC),300) $(BIN)/pytest -n 4 --dist worksteal -m "not slow" $(ARGS)

# Faults, crashes, load, installations and the longest scenarios.
test-slow:
	$(MAKE) test ARGS="-m slow $(ARGS)"

# dist/snapctl.tar, built without Docker. It needs root and Debian.
image: $(VENV)/.installed
	$(BIN)/python -m images

# The chart and that image in real pods, on a node in private namespaces. It needs root and Debian.
e2e: $(VENV)/.installed-dev image
	$(BIN)/python -m tests.support.programs
	$(BIN)/python -m tests.e2e.programs
	$(BIN)/pytest -n 2 --dist loadfile --timeout 900 tests/e2e $(ARGS)

# UPSTREAM=path/to/snapshot-controller runs that beside ours.
bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(if $(UPSTREAM),--upstream=$(UPSTREAM)) $(ARGS)

# SEED fixes the choices, and DURATION is the seconds of faults.
chaos: $(VENV)/.installed-dev
	CHAOS_SEED=$(or $(SEED),1) CHAOS_DURATION=$(or $(DURATION),180) $(BIN)/pytest -s tests/chaos $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy benchmarks examples images charts/generate.py
	$(BIN)/lint-imports

# The chart's RBAC and CRDs. A test fails when they are out of date.
generate: $(VENV)/.installed-dev
	$(BIN)/python charts/generate.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "snapctl needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed
