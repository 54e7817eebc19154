TOOL := go run ./internal/testenv/tool/cmd/tool
# Lists every file that git does not ignore, with its checksum.
CHECKSUMS := git ls-files -z --cached --others --exclude-standard | xargs -0 cksum 2>&1
# Lists the tests in files with the build tag "extended", as a pattern for -run.
EXTENDED_TESTS := git grep -lz --untracked '^//go:build extended' -- '*_test.go' | xargs -0 sed -n 's/^func \(Test[^(]*\).*/^\1$$/p' | paste -sd '|' -
# Lists the packages with tests that start no cluster. A test starts one through the package "sandbox".
UNIT_PACKAGES := go list -f '{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}} ' ./... | grep -v '/testenv/sandbox ' | cut -d ' ' -f 1

# Helm needs a semantic version, so a commit with no tag behind it is 0.0.0-gHASH.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || echo v0.0.0-g$$(git rev-parse --short HEAD))
PLATFORMS ?= linux/amd64 linux/arm64
DIST ?= dist
PIPELINE ?= examples/pipeline.yml
JOBS ?= 2000
WARM ?= 4
SEED ?= $(shell date +%s)
ROWS ?= cycle warm-day $(shell sed -n 's/^.{"\([a-z0-9-]*\)", .*/\1/p' integration/bench_test.go)

.PHONY: help build dist demo test test-unit test-extended chaos bench lint generate bin/sandbox

help: ## List these targets
	@awk -F ':.*## ' '/^[^\t]*:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/slipway
	go build -o bin/slipway ./cmd/slipway

dist: ## Put an archive for each of PLATFORMS and the packaged chart in dist/
	mkdir -p '$(DIST)'
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -o "$$work/slipway" \
			-ldflags '-s -w -X github.com/slipway-ci/slipway/internal/util/version.stamped=$(VERSION)' ./cmd/slipway; \
		tar -czf "$(DIST)/slipway-$(VERSION)-$$os-$$arch.tar.gz" README.md -C "$$work" slipway; \
	done
	$(TOOL) helm package charts/slipway --version '$(VERSION:v%=%)' --app-version '$(VERSION)' --destination '$(DIST)'

demo: build bin/sandbox ## Run PIPELINE on a throwaway cluster
	bin/sandbox run -- sh -c 'kubectl apply -f examples/demo-cluster.yaml >/dev/null && exec bin/slipway local --kubeconfig "$$KUBECONFIG" \
		--advertise "$$SLIPWAY_SANDBOX_NODE_IP" --namespace demo --config examples/demo-config.yaml "$(PIPELINE)"'

# The tests would install their programs too, but go test hides the progress.
test: bin/sandbox ## Run the unit and integration tests
	bin/sandbox install
	$(TOOL) local-path-provisioner --version
	go test -race -shuffle=on -timeout=45m ./...

# With -short, the chaos package tests only its checker.
test-unit: ## Run the tests that need no cluster, without the race detector
	go test -shuffle=on $$($(UNIT_PACKAGES))
	go test -short ./integration/chaos

# A sandbox has no network, so what these tests build with is fetched first.
test-extended: bin/sandbox ## Run the slow tests: the image, the archives, go install, Prometheus, NetworkPolicies, Chromium from PATH and, unless QUICK=1, JobSet and Kueue
	bin/sandbox install
	$(TOOL) buildah --version
	$(TOOL) netavark --version
ifndef QUICK
	$(TOOL) jobset -h
	$(TOOL) kueue -h
endif
	$(TOOL) prometheus --version
	$(TOOL) kube-router --version
	go mod download
	go test -tags extended -timeout=30m -run "$$($(EXTENDED_TESTS))" $(if $(QUICK),-skip '^Test(JobSet|Kueue)$$') ./integration

chaos: ## Run JOBS jobs with WARM warm pods under the faults of SEED, and check the guarantees
	go test ./integration/chaos -v -count=1 -timeout=0 -run '^TestChaos$$' -seed=$(SEED) -jobs=$(JOBS) -warm=$(WARM)

# It measures a binary without cgo, as releases are.
bench: bin/sandbox ## Measure the built binary, or CONTROLLER, for each of ROWS
	bin/sandbox install
	$(if $(CONTROLLER),,CGO_ENABLED=0 go build -o bin/slipway ./cmd/slipway)
	go mod download
	go test -tags bench -c -o bin/bench ./integration
	$(if $(PROFILES),mkdir -p '$(PROFILES)')
	@printf '| Measure | Median (least to most) | Floor | Ratio |\n|---|---|---|---|\n'
	@$(if $(filter cycle,$(ROWS)),go test -tags bench -count=1 -v -run '^TestCycleTime$$' ./limiter > bin/bench.log && grep '^|' bin/bench.log || { cat bin/bench.log; exit 1; })
	@$(if $(filter warm-day,$(ROWS)),go test -tags bench -count=1 -v -run '^TestWarmDay$$' ./internal/controller/warmpool/forecast > bin/bench.log && grep '^|' bin/bench.log || { cat bin/bench.log; exit 1; })
	@for row in $(filter-out cycle warm-day,$(ROWS)); do \
		SLIPWAY_TEST_BINARY='$(abspath $(or $(CONTROLLER),bin/slipway))' bin/bench -test.run "^TestBench$$/^$$row$$" \
			-profiles '$(abspath $(PROFILES))' > bin/bench.log 2>&1 && grep '^|' bin/bench.log || { cat bin/bench.log; exit 1; }; \
	done

lint: ## Run the linters, and check that generated files are current
	go vet -tags extended,bench ./...
	$(TOOL) golangci-lint run ./...
	git ls-files -z '*.sh' .ci/run | xargs -0 $(TOOL) shellcheck
	@echo 'go generate ./...'; before=$$($(CHECKSUMS)); go generate ./... || exit; \
	if [ "$$before" != "$$($(CHECKSUMS))" ]; then \
		echo 'Generated files were stale and have been rewritten. Commit them:'; git status --short; exit 1; \
	fi

generate: ## Rewrite the generated files
	go generate ./...

bin/sandbox: ## Build the command that runs the throwaway cluster
	go build -o $@ ./internal/testenv/sandbox/cmd/sandbox
