SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

# Builds, tests, the linter and the image use the same settings, and so one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath)
# The linter's findings hold file paths, so a cache shared with another checkout replays that one's.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/_tools/lint-cache

MODULE := github.com/signalbox-dev/signalbox
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# Files in hack/make may append to these.
# Targets that install what the tests need.
TEST_TOOLS := control-plane
# Packages that `make test RACE=1` runs under the race detector.
RACE_PACKAGES := ./pkg/... ./internal/runtime/... ./internal/routing/... ./internal/dataplane/proxy/... \
	./internal/test/e2e/ingress/... ./internal/test/e2e/lifecycle/...

PACKAGES ?= ./...
TEST_FLAGS ?=
# `make lint` runs all of vet.
GO_TEST = go test -vet=off -timeout=15m $(TEST_FLAGS)

# Lets a rule name a list of prerequisites that hack/make has yet to finish.
.SECONDEXPANSION:

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: demo
demo: control-plane ## Start a local control plane and the manager, send sample requests, and stop
	@echo "Building the demo; the first build takes a few minutes."
	@go build -o bin/demo ./internal/test/demo
	@bin/demo

.PHONY: dev
dev: control-plane ## The demo, left running until Ctrl-C
	@go build -o bin/demo ./internal/test/demo
	@bin/demo --keep-running

.PHONY: build
build: ## Build bin/signalbox
	go build -ldflags '-X $(MODULE)/internal/runtime/version.Version=$(VERSION)' -o bin/signalbox ./internal/cmd/signalbox

.PHONY: controllers
controllers: ## Regenerate all that the type table and the API types determine
	go run ./generators/cmd/controllers -docs docs/reference/kinds.md

# Targets that write documents by running the product. Files in hack/make may append to it.
GENERATED_DOCS := flag-reference cause-reference

.PHONY: generate
generate: controllers ## Regenerate the controllers, then the reference pages
	@$(MAKE) $(GENERATED_DOCS)

.PHONY: flag-reference
flag-reference: build
	bin/signalbox flag-reference > bin/flags.md
	mv bin/flags.md docs/reference/flags.md

.PHONY: cause-reference
cause-reference: build
	bin/signalbox cause-reference > bin/causes.md
	mv bin/causes.md docs/reference/causes.md

.PHONY: test
test: $$(TEST_TOOLS) ## Run the tests; takes PACKAGES, TEST_FLAGS and RACE=1
ifeq ($(RACE),1)
	@hack/test-with-race.sh '$(PACKAGES)' '$(RACE_PACKAGES)' $(GO_TEST)
else
	$(GO_TEST) $(PACKAGES)
endif

.PHONY: test-upstream
test-upstream: $$(TEST_TOOLS) ## Run the tests that read other projects' files from UPSTREAM_DATA
	@test -d "$(UPSTREAM_DATA)" || { echo "Set UPSTREAM_DATA to the folder that holds the upstream files." >&2; exit 1; }
	UPSTREAM_DATA="$$(cd "$(UPSTREAM_DATA)" && pwd)" $(GO_TEST) -tags=upstream -run='^TestUpstream' $$(hack/build-tags.sh upstream)

.PHONY: lint
lint: bin/golangci-lint ## Run go vet and golangci-lint on all code, under all build tags
	go vet -tags="$$(hack/build-tags.sh)" $(PACKAGES)
	bin/golangci-lint run --build-tags="$$(hack/build-tags.sh)" $(PACKAGES)

.PHONY: fmt
fmt: bin/golangci-lint ## Format the code
	bin/golangci-lint fmt

.PHONY: verify
verify: ## Fail if go.mod is untidy or a generated file is stale
	go mod tidy -diff
	@hack/verify-unchanged.sh $(MAKE) generate

.PHONY: clean
clean: ## Remove bin/, with the tools in it
	rm -rf bin

.PHONY: control-plane
control-plane:
	@hack/control-plane.sh > /dev/null

bin/golangci-lint: hack/install-golangci-lint.sh
	@hack/install-golangci-lint.sh

include hack/make/*.mk
