# Every target sets up what it needs in .venv. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SET_UP = $(PYTHON) scripts/set_up.py --venv $(VENV)
TUNED = granite-4.0-350m-extract
DEMO_TEXT = Ada Lovelace, 36, lives in London
DEMO_SCHEMA = name, age int, city

.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*/\1/p' Makefile)
# Benchmarks must never run beside each other.
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile

install: ## Create .venv and install edgegram into it
	@$(SET_UP)

demo: install ## Install, get the default model and run an extraction
	@$(BIN)/edgegram models path $(TUNED) >/dev/null 2>&1 || { \
		echo "Getting the model, once: about 2 minutes at 50 Mbit/s." >&2; \
		$(BIN)/edgegram models pull; }
	echo "$(DEMO_TEXT)" | $(BIN)/edgegram extract -s '$(DEMO_SCHEMA)'

dev: ## Install the test and lint tools too, and get the test models
	@$(SET_UP) dev
	@$(BIN)/edgegram models path smollm2-135m >/dev/null 2>&1 || { \
		echo "Getting the test model, once: about 1 minute at 50 Mbit/s." >&2; \
		$(BIN)/edgegram models pull smollm2-135m; }
	@$(BIN)/edgegram models path $(TUNED) >/dev/null 2>&1 || { \
		echo "Getting the default model, once: about 2 minutes at 50 Mbit/s." >&2; \
		$(BIN)/edgegram models pull $(TUNED); }

test: dev ## Run the tests; ARGS goes to pytest
	@echo "Running the tests: about 10 minutes on two cores." >&2
	$(BIN)/pytest $(ARGS)

test-quick: ## Run the fast tests that need no model
	@$(SET_UP) dev
	$(BIN)/pytest -q -m "not model and not slow" $(ARGS)

lint: ## Check style and types
	@$(SET_UP) dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-bounds: dev ## Run the matcher's tests with Numba's bounds checks on
	@echo "Compiling and testing with bounds checks: about 2 minutes on two cores." >&2
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/mask

test-install: ## Install from a wheel and from git, outside the checkout, and run the command
	@echo "Installing twice into fresh environments: about 5 minutes on two cores." >&2
	PYTHON=$(PYTHON) scripts/check_install.sh

test-ray: ## Run the Ray Data example on two local workers, and kill one midway
	@$(SET_UP) ray
	@echo "Running a local Ray cluster: about 2 minutes on two cores." >&2
	$(BIN)/pytest tests/integrations/check_ray.py

reference: install ## Regenerate docs/reference.md from the command line's help
	$(BIN)/python scripts/write_reference.py

# Both resume from build/. Delete build/fit after changing the adapter or how questions are asked.
fit: install ## Fit the scorer on the corpus, and rewrite its weights
	@echo "About 20 minutes on two cores, and seconds once the models have answered." >&2
	$(BIN)/python -m training.fit --write $(ARGS)

# Without these settings, much of the time goes to page faults and to compiling kernels again.
train: export ONEDNN_PRIMITIVE_CACHE_CAPACITY = 8192
train: export LRU_CACHE_CAPACITY = 8192
train: export GLIBC_TUNABLES = glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000:glibc.malloc.hugetlb=1
train: ## Train the adapter for extraction, into build/train
	@$(SET_UP) train
	@echo "One to three hours on two cores: AVX-512 BF16 halves it." >&2
	test -f build/train/packs.jsonl || $(BIN)/python -m training.packs build/train/packs.jsonl
	$(BIN)/python -m training.lora "$$($(BIN)/edgegram models path granite-4.0-350m)" \
		build/train/packs.jsonl build/train/adapter.npz

# Benchmarks read their data from EDGEGRAM_DATA, and find llama-server on PATH or in LLAMA_SERVER.
bench-tools:
	@$(SET_UP) bench

bench: bench-tools ## Measure masks and records a second against the peers
	@echo "Benchmarks: about 30 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.masks
	$(BIN)/python -m bench.maskbench --every 10
	$(BIN)/python -m bench.speed peers techniques constraint start --write

bench-speed: bench-tools ## Every speed and memory benchmark of the decode loop
	@echo "About 70 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.speed --write $(ARGS)

bench-pipeline: bench-tools ## Time and memory of the command at ten times the input
	@echo "About 1 minute on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.pipeline --write $(ARGS)

bench-server: bench-tools ## Load the server and llama-server with 32 clients
	@echo "About 6 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.load --write $(ARGS)

bench-learning: bench-tools ## Learned jobs against `extract` and a CRF
	@echo "About 12 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.learning --write $(ARGS)

bench-growth: install ## Awkward schemas and texts at ten times the size
	@echo "About 1 minute on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.growth --write

maskbench: bench-tools ## All of MaskBench, against llguidance, GLRMask and llama.cpp
	@echo "About 4 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.maskbench --write $(ARGS)

soundness: bench-tools ## Random walks through the masks of every MaskBench schema
	@echo "About 20 minutes on two cores." >&2
	$(BIN)/python -m bench.soundness $(ARGS)

accuracy: bench-tools ## Score 13 tasks beside llama-cpp-python, and the everyday cases
	@echo "Some hours on two cores, most of them the peer's. It resumes if stopped." >&2
	$(BIN)/python -m bench.accuracy --write $(ARGS)
	$(BIN)/python -m bench.many_tools --rows 60 --write

accuracy-quick: install ## The same on fewer rows and with no peer, for daily use
	@echo "About 10 minutes on two recent cores." >&2
	$(BIN)/python -m bench.accuracy --quick $(ARGS)

validity: bench-tools ## Check every weather output with jsonschema
	@echo "About 5 minutes on two cores." >&2
	$(BIN)/python -m bench.accuracy.validity $(ARGS)
