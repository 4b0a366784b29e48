# Every target sets up what it needs in .venv. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SET_UP = $(PYTHON) scripts/set_up.py --venv $(VENV)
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
	@$(BIN)/edgegram models path >/dev/null 2>&1 || { \
		echo "Getting the model, once: about 2 minutes at 50 Mbit/s." >&2; \
		$(BIN)/edgegram models pull; }
	echo "$(DEMO_TEXT)" | $(BIN)/edgegram extract -s '$(DEMO_SCHEMA)'

dev: ## Install the test and lint tools too, and get the test model
	@$(SET_UP) dev
	@$(BIN)/edgegram models path smollm2-135m >/dev/null 2>&1 || { \
		echo "Getting the test model, once: about 1 minute at 50 Mbit/s." >&2; \
		$(BIN)/edgegram models pull smollm2-135m; }

test: dev ## Run the tests; ARGS goes to pytest
	@echo "Running the tests: about 12 minutes on two cores." >&2
	$(BIN)/pytest $(ARGS)

lint: ## Check style and types
	@$(SET_UP) dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-bounds: dev ## Run the matcher's tests with Numba's bounds checks on
	@echo "Compiling and testing with bounds checks: about 4 minutes on two cores." >&2
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/mask

test-install: ## Install from a wheel and from git, outside the checkout, and run the command
	@echo "Installing twice into fresh environments: about 5 minutes on two cores." >&2
	PYTHON=$(PYTHON) scripts/check_install.sh

test-ray: ## Run the Ray Data example on two local workers, and kill one midway
	@$(SET_UP) ray
	@echo "Running a local Ray cluster: about 2 minutes on two cores." >&2
	$(BIN)/pytest tests/integrations/check_ray.py

bench-tools:
	@$(SET_UP) bench

bench-server: bench-tools ## Load the server and llama-server with 32 clients
	@echo "Load benchmark: about 5 minutes on two cores. Keep the machine idle." >&2
	$(BIN)/python -m bench.load $(ARGS)
