PYTHON ?= python3
BIN := .venv/bin

.PHONY: pin golden run test test-all lint conformance bench publish setup

# For example: make run ARGS="--config suite=paper"
run: setup
	$(BIN)/condt run --cores 8 all $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

test-all: setup
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# After an edit to the source that decides results: see docs/development.md.
pin: setup
	$(BIN)/pytest -q tests/test_golden.py
	$(BIN)/python -m condt.version

golden: setup
	$(BIN)/python -m tests.golden

# Redraws a suite's report and the docs' tables, and stages them with the results.
# For example: make publish SUITE=study
publish: setup
	$(if $(SUITE),,$(error Name the suite, as in: make publish SUITE=study))
	$(BIN)/condt report --suite "$(SUITE)"
	$(BIN)/condt files --suite "$(SUITE)" | git add --force --pathspec-from-file=-
	files=$$($(BIN)/python -m benchmarks.doc_tables) && echo "$$files" | git add --force --pathspec-from-file=-

conformance:
	PYTHON=$(PYTHON) conformance/run

# For example: make bench ARGS="dt_step evaluation"
bench: setup .venv-bench/installed
	$(BIN)/python -m benchmarks.speed .venv-bench/bin/python $(ARGS)

.venv-bench/installed: benchmarks/speed/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --requirement $<
	touch $@

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("condt needs Python 3.11 to 3.14. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.lock --editable ".[dev]"
	touch $@
