# Each target first makes the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
QUICK := tests/cli/test_analyze.py tests/data tests/files tests/report tests/stats tests/study \
	--ignore tests/report/test_browser.py

.PHONY: demo docs test test-lowest test-wheel check-gpu lint

demo: .venv/installed
	$(BIN)/manicap demo --out demo

# Two processes of one thread each, since threads of torch that share a core stall each other.
test: .venv/installed
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

# As a user gets it: the wheel without extras, in a fresh environment outside the checkout.
test-wheel:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(PYTHON) -m venv "$$work/env"; cd "$$work"; \
	env/bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	env/bin/pip install --quiet --no-compile --constraint "$(CURDIR)/constraints.txt" manicap-*.whl; \
	env/bin/python -c "import numpy as np; \
	np.savez('a.npz', labels=np.arange(24) % 6, layer=np.random.default_rng(0).normal(size=(24, 40)))"; \
	env/bin/manicap analyze a.npz --out results; \
	grep -q "Capacity is" results/report.html

# The quick tests of the base install, on the lowest versions that it accepts.
test-lowest:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(PYTHON) -m venv "$$work/env"; \
	"$$work/env/bin/pip" install --quiet --no-compile --constraint constraints-lowest.txt ".[test]"; \
	"$$work/env/bin/pytest" -q -n 2 -p no:cacheprovider $(QUICK)

# For a machine with a GPU. PEERS may name a folder with a checkout of fast-neural-geometry.
check-gpu: .venv/installed
	$(BIN)/pytest -q -k "cuda or test_gpu"
	$(BIN)/python benchmarks/gpu.py $(if $(PEERS),--peers "$(PEERS)")
	$(BIN)/python benchmarks/full_size.py

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning docs site

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
