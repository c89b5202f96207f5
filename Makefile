# "make help" lists the targets. This file and the scripts in .make/ keep to
# what macOS ships: GNU make 3.81 and bash 3.2.

PREFIX ?= $(HOME)/.local
# Not from the environment, where VERSION may mean anything.
VERSION =
# For "make setup", and likewise not from the environment.
REPOS =
YES =

# The race detector needs a C compiler. CI may not go without it. It leaves out SQLite,
# which is C turned into Go, and would take much of the tests' time under it. The packages round it
# stay in: left out, they give the linker unwatched copies of atomics, and so false reports.
RACE ?= $(shell { [ "$$CI" = true ] || [ "$$(go env CGO_ENABLED)" = 1 ]; } && echo -race -gcflags=modernc.org/...=-d=checkptr=0 -gcflags=modernc.org/sqlite/lib=-race=false)
TEST_FLAGS ?=
PACKAGES = work
GO_TEST = go test -count=1 -timeout 30m $(TEST_FLAGS)

PROGRAMS = ./revisor ./acpbridge ./mcpbridge ./wiretap ./fakes/cmd/...
# Not bin/: a program that sits there reads the checkout's .env.
TEST_BIN = .tools/test
WITH_PROGRAMS = AMBASSY_BIN="$$PWD/$(TEST_BIN)"

.PHONY: help setup demo cluster run build test test-adapters test-cluster test-interop test-release test-programs \
	cover lint picture bench soak reliability faults install uninstall dist release clean
# The test targets share $(TEST_BIN), and the benchmarks want the machine to themselves.
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{ printf "  make %-14s %s\n", $$1, $$2 }'

setup: install ## Install, find your agents and connect your MCP clients (REPOS=~/src, YES=1)
	@bash .make/setup.sh "$(DESTDIR)" "$(PREFIX)" "$(REPOS)" "$(YES)"

demo: ## Run the whole chain against a scripted agent (needs only Go)
	@go run ./e2e/cmd/demo

cluster: ## Show a task outlive its replica, on loopback (needs PostgreSQL and HAProxy)
	@go run ./e2e/cmd/cluster

run: build ## Start both bridges with a real agent (ACP_AGENT=claude, codex, gemini or opencode)
	@exec bash .make/run.sh

build: ## Build the services and the fakes into bin/
	@bash .make/build.sh "$(VERSION)" bin $(PROGRAMS)

test: test-programs ## Run every test that needs only Go
	$(WITH_PROGRAMS) $(GO_TEST) $(RACE) $(PACKAGES)

test-adapters: test-programs ## Drive the real adapters and MCP clients against the fake model (needs Linux, Node and PostgreSQL)
	@bash .make/npm-ci.sh e2e/adapters
	$(WITH_PROGRAMS) $(GO_TEST) $(RACE) -tags adapters,cluster ./e2e/adapters/...

test-cluster: test-programs ## Test replicas and their store (needs PostgreSQL)
	$(WITH_PROGRAMS) bash .make/test-cluster.sh $(GO_TEST) $(RACE)

test-interop: test-programs ## Test against other A2A and MCP implementations (needs Node)
	@bash .make/npm-ci.sh e2e/interop
	$(WITH_PROGRAMS) $(GO_TEST) $(RACE) -tags interop ./e2e/interop/...

test-release: ## Rehearse a release of the last commit in a temporary clone
	@bash .make/fetch-modules.sh
	$(GO_TEST) -timeout 60m -tags release ./e2e/release/...

test-programs:
	go build $(RACE) -o $(TEST_BIN)/ $(PROGRAMS)

cover: ## Measure coverage, the programs that e2e starts included
	@bash .make/cover.sh $(PROGRAMS)

lint: ## Run the linters, check the modules and cross-compile (needs golangci-lint 2 and Node)
	@bash .make/lint.sh

picture: ## Draw the README's picture from real output (needs Linux and Node)
	@bash .make/npm-ci.sh e2e/adapters
	@go list -deps $(PROGRAMS) >/dev/null # fetches the modules: the commands have no network
	go run ./e2e/cmd/picture

bench: ## Run the benchmarks and print a table (needs Node; BENCH_FLAGS=-help)
	@bash .make/npm-ci.sh e2e/cmd/bench e2e/adapters
	@go list -deps $(PROGRAMS) >/dev/null # fetches the modules: the benchmarks have no network
	go run ./e2e/cmd/bench $(BENCH_FLAGS)

soak: ## Put the chain under load and faults for ten minutes (SOAK_FLAGS=-short)
	go run ./e2e/cmd/soak $(SOAK_FLAGS)

reliability: ## Kill the bridges 1,000 times under load, and check every task (RELIABILITY_FLAGS=-short)
	go run ./e2e/cmd/reliability $(RELIABILITY_FLAGS)

faults: ## Put three replicas through 200 faults, and check their history (FAULTS_FLAGS=-short)
	go run ./e2e/cmd/faults $(FAULTS_FLAGS)

install: ## Install the services, shell completion and the manual under PREFIX (~/.local)
	@bash .make/install.sh install "$(DESTDIR)" "$(PREFIX)" "$(VERSION)"

uninstall: ## Remove what install put under PREFIX
	@bash .make/install.sh uninstall "$(DESTDIR)" "$(PREFIX)"

dist: ## Build archives and checksums for Linux and macOS into dist/
	@bash .make/dist.sh "$(VERSION)"

release: ## Tag every module for "go install" (VERSION=1.2.3); pushes nothing
	@bash .make/release.sh "$(VERSION)"

clean: ## Remove what the other targets built
	rm -rf bin coverage dist .tools
