PKGS     ?= ./...
VERSIONS ?= 13 17 18
PREFIX   ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

TEST_TOOLS := postgres postgis wal2json pg_repack ja_JP pgbouncer nats-server kcat chromium
GO_TEST    := go test -count=1 -timeout=20m $(TESTFLAGS)
COVER_DIR  := bin/cover

# The packages whose tests start a Postgres server.
POSTGRES_PKGS = $(shell go list -f '{{.ImportPath}} {{.Imports}} {{.TestImports}} {{.XTestImports}}' $(PKGS) | \
	awk '/pgwake\/tests\/pgtest/ { print $$1 }')

.PHONY: build install tools test cover test-versions lint demo bench torture dist clean help

build: ## Build bin/pgwake, statically linked
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/pgwake ./cmd/pgwake

install: build ## Install it in PREFIX/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/pgwake '$(DESTDIR)$(PREFIX)/bin/pgwake'

tools: ## Fetch the servers and programs that the tests need, into a cache
	@scripts/with $(TEST_TOOLS)

test: ## Run the tests against real servers (PKGS=, TESTFLAGS=)
	scripts/with $(TEST_TOOLS) -- $(GO_TEST) $(PKGS)

cover: ## Run the tests, and print the product's coverage by package (PKGS=, TESTFLAGS=)
	rm -rf $(COVER_DIR) && mkdir -p $(COVER_DIR)
	PGWAKE_TEST_COVERDIR='$(CURDIR)/$(COVER_DIR)' scripts/with $(TEST_TOOLS) -- \
		$(GO_TEST) -cover $(PKGS) -args -test.gocoverdir='$(CURDIR)/$(COVER_DIR)'
	@scripts/coverage $(COVER_DIR) bin/cover.out

test-versions: tools ## Run the tests that use Postgres on each of VERSIONS
	@set -e; for version in $(VERSIONS); do \
		echo "Postgres $$version"; \
		scripts/with pg$$version -- $(GO_TEST) $(POSTGRES_PKGS); \
	done

lint: ## Run go vet and golangci-lint (PKGS=)
	go vet $(PKGS)
	scripts/with golangci-lint -- golangci-lint run $(PKGS)

demo: build ## Show the three modes on a throwaway server
	@scripts/with postgres -- go run ./tools/demo

bench: build ## Measure pgwake beside Postgres's own tools (ARGS=)
	@scripts/with postgres postgis nats-server -- go run ./tools/bench $(ARGS)

torture: build ## Inject random faults under load, then compare (SEED=, ROUNDS=)
	@scripts/with postgres -- go run ./tools/torture $(if $(SEED),-seed $(SEED)) $(if $(ROUNDS),-rounds $(ROUNDS))

dist: ## Build archives and .deb packages in dist/
	scripts/with goreleaser -- goreleaser release --snapshot --clean

clean: ## Remove what the other targets made
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
