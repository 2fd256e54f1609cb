# Needs only Python and make. `make test PYTHON=python3.13 VENV=.venv313` uses another interpreter.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)-lowest
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test test-slow test-lowest lint cases bench

run: $(VENV)/.core
	$(BIN)/specc run specs/attendance.yaml --backend pymc

test: $(VENV)/.test $(VENV)/.pyro
	$(BIN)/python -m pytest -n 2 -m "not slow"

test-slow: $(VENV)/.test $(VENV)/.pyro
	$(BIN)/python -m pytest -n 2 -m slow

# The quick tests on the oldest version of each dependency that pyproject.toml allows. It needs Python 3.11.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/pins.txt --editable ".[pyro,test]"
	$(LOWEST)/bin/python -m pytest -n 2 -m "not slow" $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

cases: $(VENV)/.pyro
	$(if $(CASES),,$(error name a folder of cases: make cases CASES=DIR))
	$(BIN)/python -m benchmarks.cases $(CASES) $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(if $(CASES),--cases $(CASES)) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Compiling ahead keeps start-up short where Python is told not to write bytecode.
$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	$(BIN)/python -m compileall -q specc
	touch $@

# One marker for each extra.
$(VENV)/.%: $(VENV)/.core
	$(INSTALL) ".[$*]"
	touch $@
