# Release targets. See docs/releasing.md.

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || \
	echo v0.0.0-$$(git log -1 --format=g%h 2>/dev/null || echo unknown))
# A placeholder: the project has no public home. Archives are expected in RELEASE_URL/VERSION/.
RELEASE_URL ?= https://example.com/kubectl-seldon/releases
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64

.PHONY: dist cross lint-workflows

# GoReleaser's targets cannot be set from outside, so that line of its configuration is replaced.
dist: ## Build archives, checksums and a krew manifest into dist/
	@echo '$(VERSION)' | grep -Eqx 'v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || \
		{ echo 'krew needs a VERSION like v1.2.3 or v1.2.3-rc.1, not "$(VERSION)"' >&2; exit 1; }
	goreleaser=$$(hack/tool.sh goreleaser) && \
		sed "s/targets: .*/targets: [$$(echo $(PLATFORMS) | tr ' ' ,)]/" .goreleaser.yaml | \
		VERSION=$(VERSION) "$$goreleaser" release --config - --snapshot --clean --timeout 2h
	awk -v version=$(VERSION) -v url='$(RELEASE_URL:/=)/$(VERSION)' -f plugins/render.awk \
		dist/checksums.txt plugins/krew.yaml >dist/seldon.yaml

cross: ## Type-check the plugin for macOS and Windows, without compiling it
	go run ./test/cmd/typecheck ./cmd/seldonctl darwin_arm64 windows_amd64

lint-workflows: ## Check this repository's GitHub workflows
	actionlint=$$(hack/tool.sh actionlint) && "$$actionlint" .github/workflows/*.yml
