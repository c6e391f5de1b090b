# Sections or groups of them, comma-separated. BENCH_FLAGS=--help lists them.
SECTIONS ?= headline
BENCH_FLAGS ?=

.PHONY: bench
bench: control-plane image ## Measure against Traefik and nginx, on Linux; takes SECTIONS, BENCH_FLAGS and WRITE=1
	@hack/install-bench-tools.sh
	go build -o bin/bench/ ./internal/test/bench ./generators/cmd/controllers
	@hack/in-network-namespace.sh bin/bench/bench --sections='$(SECTIONS)' $(if $(filter 1,$(WRITE)),--write) $(BENCH_FLAGS)
