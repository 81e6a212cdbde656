PYTHON ?= python3
VENV ?= .venv
INSTALL ?= $(VENV)/bin/python -m pip install --quiet --no-compile

.PHONY: demo test test-slow lint examples

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable ".[dev]"
	touch $@

demo: $(VENV)/ready
	$(VENV)/bin/causal-ppl demo

test: $(VENV)/ready
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile -m "not slow" $(TESTS)

test-slow: $(VENV)/ready
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist worksteal -m slow $(TESTS)

lint: $(VENV)/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# Runs the notebooks, and the Python examples of the README and the docs.
examples: $(VENV)/ready
	$(VENV)/bin/python -m pytest --numprocesses 2 tests/examples.py
