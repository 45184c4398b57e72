PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-slow lint docs package bench bench-recipes large-machine asv-compare asv-smoke

demo: .venv/.demo
	$(BIN)/python -u -m examples.demo

PYTEST = $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

test: .venv/.dev
	$(PYTEST) -m "not slow"

test-slow: .venv/.dev
	$(PYTEST) -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site

package: .venv/.dev
	.ci/package

COMPARE = $(BIN)/python -m asv_bench.compare $(if $(ONLY),--only $(ONLY)) $(if $(ROW),--row "$(ROW)")

# All of it takes about three hours on two cores. For a part: make bench ONLY="histograms split"
# For one row of training: make bench ROW="255 leaves"
bench: .venv/.bench
	$(COMPARE)

# For a GPU and up to 16 cores: its tests and times, within eight minutes.
large-machine: .venv/.dev
	$(BIN)/python -m asv_bench.large_machine

bench-recipes: .venv/recipes/.installed
	.venv/recipes/bin/python -m asv_bench.compare.recipes $(ONLY)

.venv/recipes/.installed: pyproject.toml
	$(PYTHON) -m venv .venv/recipes
	.venv/recipes/bin/python -m pip install --quiet --editable ".[recipe-peers]"
	touch $@

# This keeps your own asv settings out.
ASV = cd asv_bench && mkdir -p .asv && HOME="$$PWD/.asv" ../$(BIN)/asv
BASE ?= main

asv-compare: .venv/.dev
	$(ASV) machine --yes >/dev/null
	$(ASV) continuous $(BASE) HEAD $(if $(BENCH),--bench "$(BENCH)")

# Every benchmark once, at a small size, so that none rots.
asv-smoke: export GBJIT_BENCH_SCALE = 0.01
asv-smoke: .venv/.dev
	$(COMPARE)
	$(ASV) machine --yes >/dev/null
	$(ASV) run --python=same --quick --show-stderr

# Each of these records that the extra of that name is installed.
.venv/.demo .venv/.dev .venv/.docs .venv/.bench: .venv/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
