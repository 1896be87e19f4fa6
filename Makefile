PYTHON ?= python3
CORES ?= all
DEVICE ?= cuda
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install run test test-all lint golden check-gpu

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "treelens needs Python 3.11 or later: set PYTHON")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

run: $(READY)
	$(BIN)/treelens run --cores $(CORES)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 -m 'not slow'

test-all: $(READY)
	$(BIN)/pytest --numprocesses 2

golden: $(READY)
	$(BIN)/python tests/golden.py

check-gpu: $(READY)
	$(BIN)/treelens check-gpu --device $(DEVICE)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
