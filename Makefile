PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
RESULTS ?= data/results
OLDEST := _build/oldest
PYTHON_VERSIONS := 3.11 3.12 3.13 3.14
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin \
	x86_64-apple-darwin x86_64-pc-windows-msvc

# A build that could not reach npm is tried again.
RETRY := $(if $(wildcard src/flexlib/plotting/scripts/tex-svg-full.js),,--reinstall-package flexlib)

.PHONY: book lab test lint test-oldest check-wheels study crossval weights bench corpora clean

book: install-book  ## Execute the notebooks and build _build/html
	$(BIN)/python book/build.py

lab: install-lab  ## Open the notebooks in JupyterLab
	$(BIN)/jupyter lab notebooks

test: install-dev  ## FLEXLIB_DATA=DIR adds the tests that need real data
	$(BIN)/pytest -n auto --dist loadgroup

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-oldest: $(UV)  ## Test with the oldest versions that pyproject.toml allows; TESTS= picks some
	$(UV) venv --quiet --clear --python $(firstword $(PYTHON_VERSIONS)) $(OLDEST)
	$(UV) pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable ".[book,train,cluster]"
	$(UV) pip install --quiet --python $(OLDEST) --editable ".[dev]"
	$(OLDEST)/bin/pytest $(TESTS)

# nglview publishes no wheel, but is pure Python.
check-wheels: $(UV)  ## Check that the book's packages need no compiler on any system
	@for version in $(PYTHON_VERSIONS); do for platform in $(PLATFORMS); do \
		$(UV) pip compile --quiet pyproject.toml --extra book --python $(BIN)/python \
			--only-binary :all: --no-binary nglview \
			--python-version $$version --python-platform $$platform >/dev/null || exit 1; \
		echo "Python $$version on $$platform: resolves"; \
	done; done

study: corpora install-report install-train  ## Recompute the results behind the chapters
	$(BIN)/flexlib study "$(CORPORA)" -o "$(RESULTS)"

crossval: corpora install-report install-train  ## Cross-validate and ablate the default model
	$(BIN)/flexlib study "$(CORPORA)" -o "$(RESULTS)" --slow

weights: corpora install-train  ## Retrain the shipped models
	$(BIN)/flexlib train "$(CORPORA)/atlas" --model flexpred -o src/flexlib/models/weights/flexpred.npz
	$(BIN)/flexlib train "$(CORPORA)/atlas" --model springs -o src/flexlib/models/weights/springs.npz

bench: corpora install-report install-bench  ## Time flexlib beside its peers; needs a C compiler, mkdssp and msms
	$(BIN)/python benchmarks/speed.py "$(CORPORA)"
	$(BIN)/python benchmarks/rmsf.py

corpora:
	@test -n "$(CORPORA)" || { echo "Name the corpora's folder: make $(MAKECMDGOALS) CORPORA=DIR" >&2; exit 2; }

clean:
	rm -rf _build

install-%: $(UV)  ## Add one extra to the environment, unless it is there
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python $(RETRY) --editable ".[$*]"

$(UV):
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
