PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# The tests and the benchmark start the program many times. It need not be compiled for each.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help install demo test check unit e2e parity outages soak bench image-test node-test install-test ui-test ui-picture

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Install the project and its tools into .venv

$(INSTALLED): pyproject.toml
	@# Keeps a sound environment, and replaces one that is half made or has too old a Python.
	@test -x $(BIN)/pip && $(BIN)/python hack/check_python.py 3.11 2>/dev/null \
		|| { $(PYTHON) hack/check_python.py 3.11 && $(PYTHON) -m venv --clear $(VENV); }
	$(BIN)/pip install --quiet --editable '.[sandbox,dev]'
	@touch $@

demo: install ## Schedule the examples on a real local control plane
	@$(BIN)/python -m e2e.demo

test: check unit e2e ## Run the static checks, the unit tests and the end-to-end tests

check: install ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: install ## Run the tests that need no server
	$(BIN)/pytest tests examples --quiet --numprocesses 2

e2e: install ## Run the tests against a real API server
	$(BIN)/pytest e2e --quiet --numprocesses 2 --dist loadfile $(ARGS)

parity: install ## Compare answers with the real kube-scheduler in 2,000 random cases (ARGS=--help)
	$(BIN)/python -m e2e.parity $(ARGS)

outages: install ## Compare down and drained nodes with the real thing (SEEDS=0-49)
	OUTAGE_SEEDS=$(or $(SEEDS),0-49) $(BIN)/pytest e2e/outages $(ARGS)

soak: install ## Run the slow faults and 15 minutes of churn
	$(BIN)/pytest e2e -m soak $(ARGS)

bench: install ## Measure speed beside the real kube-scheduler (ARGS=--help)
	$(BIN)/python -m e2e.bench $(ARGS)

image-test: install ## Build the Dockerfile with buildah and bind a pod from it (needs root)
	$(BIN)/pytest e2e -m image

node-test: install ## Run the image and the manifests under a real kubelet, in QEMU (needs root)
	$(BIN)/pytest e2e/node -m node --verbose $(ARGS)

install-test: install ## Install a wheel and a git URL into clean environments, and bind a pod
	$(BIN)/pytest e2e -m install

ui-test: install ## Drive the page in the system's Chromium, against a sandbox
	$(BIN)/pip install --quiet --editable '.[browser]'
	$(BIN)/pytest e2e/browser -m browser $(ARGS)

ui-picture: ui-test ## The same, and renew the README's screenshot
	cp build/screenshots/readme.png docs/ui.png

include hack/cluster.mk
