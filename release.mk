# Release targets. See docs/development/releasing.md.

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || \
	echo v0.0.0-$$(git log -1 --format=g%h 2>/dev/null || echo unknown))
# A placeholder: the project has no public home. Archives are expected in RELEASE_URL/VERSION/.
RELEASE_URL ?= https://example.com/kubectl-seldon/releases
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64
# Between them, these two have each system and processor that the tests do not run on.
CROSS ?= darwin_arm64 windows_amd64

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

# The binaries are thrown away, so they are not optimised. That, and less collecting of garbage, saves a third of the time.
cross: ## Compile and link the plugin for the platforms in CROSS
	for platform in $(CROSS); do \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} GOGC=off GOMEMLIMIT=1GiB \
			go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null ./cmd/seldonctl || exit; \
		echo "built for $$platform"; \
	done

lint-workflows: ## Check this repository's GitHub workflows
	actionlint=$$(hack/tool.sh actionlint) && "$$actionlint" .github/workflows/*.yml
