PYTHON ?= $(shell cat .python-version)
BIN := .venv/bin
UV := .tools/bin/uv

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/targetcard demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install -q uv

# uv finds the required Python on this machine, and downloads it if there is none.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv -q --clear --python $(PYTHON) .venv

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	$(UV) pip install -q --python .venv --compile-bytecode -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	$(UV) pip install -q --python .venv --compile-bytecode -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed
