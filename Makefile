# Each target works in a fresh clone: it builds .venv and installs the extras that it needs.
PYTHON ?= python3
VENV ?= .venv
CUDA ?= cuda12
BIN := $(VENV)/bin
RESULTS := benchmarks/results

.PHONY: demo test bench conformance gpu

demo: $(VENV)/has-fast $(VENV)/has-examples
	$(BIN)/opgrad gen
	$(BIN)/python examples/embed_digits.py

test: $(VENV)/has-fast $(VENV)/has-examples $(VENV)/has-dev
	$(BIN)/opgrad gen --check
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --ignore tests/oracle

# Takes every figure of docs/performance.md and docs/benchmarks.md again. Run it on a quiet machine.
bench: $(VENV)/has-bench $(VENV)/has-mpich
	$(BIN)/python benchmarks/race.py --rounds 3 --json $(RESULTS)/race.json
	$(BIN)/python benchmarks/race.py small transforms kernels models --no-fast --no-peers --rounds 1 --json $(RESULTS)/no_fast.json
	$(BIN)/python benchmarks/science_race.py derived --json $(RESULTS)/derived.json
	$(BIN)/python benchmarks/science_race.py compiled --json $(RESULTS)/compiled.json
	$(BIN)/python benchmarks/science_race.py eager --peer torch --scale 0.3 --json $(RESULTS)/eager.json
	$(BIN)/python benchmarks/science_race.py exported lorenz_fit garch --peer torch --json $(RESULTS)/exported.json
	$(BIN)/python benchmarks/export_calls.py --json $(RESULTS)/export_calls.json
	$(BIN)/python benchmarks/costs.py --json $(RESULTS)/costs.json
	$(BIN)/python benchmarks/sweep.py --json $(RESULTS)/sweep.json
	$(BIN)/python benchmarks/two_ranks.py --json $(RESULTS)/two_ranks.json
	$(BIN)/python benchmarks/report.py

conformance: $(VENV)/has-fast $(VENV)/has-examples $(VENV)/has-dev $(VENV)/has-oracle
	$(BIN)/pytest tests/oracle
	$(BIN)/python tests/oracle/conformance.py --need 97

# For CUDA 13: make gpu CUDA=cuda13
gpu: $(VENV)/has-$(CUDA) $(VENV)/has-fast $(VENV)/has-oracle
	$(BIN)/opgrad check --device cuda
	$(BIN)/python benchmarks/race.py --device cuda --json $(RESULTS)/cuda.json

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

.NOTPARALLEL:
