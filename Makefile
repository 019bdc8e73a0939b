BINDIR ?= $(HOME)/.local/bin

# One set of build flags for everything, so that builds, tests and linters share one cache.
# Binaries are linked without debug information, and compiling it takes a tenth of the time.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath -gcflags=all=-dwarf=false

SANDBOX := PATH="$(CURDIR)/bin:$$PATH" go run ./test/cmd/sandbox
UNIT := ./cmd/... ./internal/... ./pkg/...
# The race detector would take minutes on these. All but rollout start no goroutine, and the verbs' tests still run them under it.
SLOW_UNDER_RACE := /internal/(cluster/crd|describe|fieldpath|layout|operator/.*|preflight/preview|redact|rollout|tracker)$$|/pkg/status$$
# These tests of rollout cover all that runs side by side: signals, probes, copies, logs and several models.
CONCURRENT := Signal|CanaryStops|GoodCanary|Hotfix|Asked|Dashboard|Logs|Several|EveryVerb|Replay

.DEFAULT_GOAL := build
.PHONY: build install check test test-unit test-e2e fuzz lint bench demo sandbox docs screenshot clean

include release.mk

# The compiler and the linters finish sooner when they collect garbage less often.
lint test-unit: export GOGC := 300

build: ## Build bin/kubectl-seldon
	go build -ldflags '-s -w -X example.com/kubectl-seldon/internal/cli.version=$(VERSION)' -o bin/kubectl-seldon ./cmd/seldonctl

install: build ## Install it into BINDIR, with the link that kubectl calls for completion
	install -d "$(BINDIR)"
	install -m 0755 bin/kubectl-seldon "$(BINDIR)/kubectl-seldon"
	ln -sf kubectl-seldon "$(BINDIR)/kubectl_complete-seldon"
	@case ":$$PATH:" in *":$(BINDIR):"*) ;; *) echo "Add $(BINDIR) to PATH, so that kubectl finds the plugin." ;; esac

check: ## Run go vet and the short unit tests
	go vet ./...
	go test -vet=off -short $(UNIT)

test: test-unit test-e2e ## Run all tests

test-unit: ## Run the tests that need no cluster, then again with the race detector on a sample of the recordings
	go test $(UNIT)
	CGO_ENABLED=1 go test -race -short $$(go list $(UNIT) | grep -Ev '$(SLOW_UNDER_RACE)')
	CGO_ENABLED=1 go test -race -short -run '$(CONCURRENT)' ./internal/rollout

test-e2e: ## Run the tests that start a sandbox
	go run ./test/cmd/sandbox tools
	go test -count=1 -p 1 -parallel 8 -timeout 30m ./test/...

.PHONY: compat compat-renew
compat: ## Check that what the last release offers still works; test-e2e includes this
	go test -count=1 ./test/compat

compat-renew: ## Make this source the one that compat compares with
	go test -count=1 ./test/compat -update

FUZZTIME ?= 30s
fuzz: ## Fuzz each reader for FUZZTIME; test-unit has a short seeded run of the same
	go test ./internal/fieldpath -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/operator/drift -run '^$$' -fuzz FuzzRecords -fuzztime $(FUZZTIME)
	go test ./internal/redact -run '^$$' -fuzz FuzzText -fuzztime $(FUZZTIME)
	go test ./internal/redact -run '^$$' -fuzz FuzzCommand -fuzztime $(FUZZTIME)
	go test ./internal/operator/revision -run '^$$' -fuzz FuzzRecord -fuzztime $(FUZZTIME)
	go test ./internal/traffic -run '^$$' -fuzz FuzzCounters -fuzztime $(FUZZTIME)
	go test ./internal/trace -run '^$$' -fuzz FuzzReplay -fuzztime $(FUZZTIME)
	go test ./internal/manifest -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/manifest -run '^$$' -fuzz FuzzAgainstKubectl -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzAnswer -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzDocuments -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzPayloadLog -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzRows -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzV2Messages -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzTFTensor -fuzztime $(FUZZTIME)
	go test ./internal/predict -run '^$$' -fuzz FuzzValidate -fuzztime $(FUZZTIME)

# golangci-lint caches findings with the absolute paths of the checkout that it first saw them in.
# In any other, or after a move, they match no exclusion and no nolint: each path needs its own cache.
lint: lint-workflows ## Run golangci-lint and go vet on all code
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache$(CURDIR)" "$$(hack/tool.sh golangci-lint)" run ./...
	go vet ./...

# Each gets a sandbox of its own, since deleting what one has made would slow the next.
bench: ## Measure speed and scale against kubectl
	for name in $$(go test ./test/e2e -list '^Benchmark' | grep '^Benchmark'); do \
		go test ./test/e2e -run '^$$' -bench "^$$name$$" -benchtime 1x -timeout 30m || exit; \
	done

demo: build ## Show rollouts, tries, a canary and an undo on a sandbox
	@$(SANDBOX) run -- hack/demo.sh

sandbox: build ## Run a sandbox until Ctrl-C
	@$(SANDBOX) up

docs: ## Generate the command reference
	go test ./internal/cli -run TestReference -update

screenshot: build ## Make the README's picture again
	$(SANDBOX) run -- go run ./test/cmd/screenshot -o docs/images/rollout.svg

clean: ## Remove what was built, and keep the installed tools
	rm -rf bin dist .sandbox
