PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest

.PHONY: demo test kernels lint lowest

demo: $(VENV)/.run
	$(BIN)/nichecraft demo

test: kernels
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadgroup

# A process that has just compiled a kernel can differ in the last digit from one that loads it,
# and the tests compare the files of several processes byte by byte.
kernels: $(VENV)/.develop
	rm -rf $(VENV)/warm
	$(BIN)/nichecraft demo --out $(VENV)/warm --models default,maxent --workers 1 >/dev/null

lint: $(VENV)/.develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo and the app's imports, installed as a user would, on the lowest declared versions.
lowest: $(VENV)/.develop
	rm -rf $(LOWEST)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--only-binary :all: --requirements pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --no-deps --no-cache .
	$(LOWEST)/bin/nichecraft run --help >/dev/null
	$(LOWEST)/bin/python -c "import nichecraft.app.server"
	$(LOWEST)/bin/nichecraft demo --out $(LOWEST)/demo

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# uv installs these in a third of pip's time.
$(VENV)/.develop: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --editable ".[test,lint]"
	touch $@
