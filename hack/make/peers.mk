# Tests beside other projects' real programs. docs/design/tested.md says how to start those.

.PHONY: test-netbird
test-netbird: control-plane ## Run the netbird suite against the server at NETBIRD_URL, with NETBIRD_TOKEN
	@test -n "$(NETBIRD_URL)" -a -n "$(NETBIRD_TOKEN)" || { echo "Set NETBIRD_URL and NETBIRD_TOKEN; see docs/design/tested.md." >&2; exit 1; }
	$(GO_TEST) -count=1 ./internal/test/e2e/netbird

.PHONY: test-sign-in
test-sign-in: control-plane ## Sign in, refresh and sign out in Chromium, against the Dex at DEX_URL
	OAUTH2_PROXY="$$(hack/oauth2-proxy.sh)" $(GO_TEST) -count=1 -tags=peers -run='^TestSignIn' ./internal/test/peers

.PHONY: test-kong
test-kong: control-plane ## Use the Kong at KONG_ADMIN_URL as the data plane, and compare its answers with the built-in proxy's
	$(GO_TEST) -count=1 -tags=peers -run='^(TestOnKong|TestBesideKong)' ./internal/test/e2e/kong

PEBBLE_DIR := $(CURDIR)/bin/_tools/pebble-2.10.3

$(PEBBLE_DIR)/pebble:
	GOBIN='$(PEBBLE_DIR)' go install github.com/letsencrypt/pebble/v2/cmd/...@v2.10.3

# All is fetched and built beforehand, since the network namespace reaches nothing else.
.PHONY: test-certificates
test-certificates: control-plane $(PEBBLE_DIR)/pebble ## Have the program CERT_MANAGER get and renew certificates from Pebble, on Linux
	go mod download sigs.k8s.io/gateway-api
	go test -vet=off -tags=peers -c -o bin/peers.test ./internal/test/peers
	PEBBLE_DIR='$(PEBBLE_DIR)' hack/in-network-namespace.sh bin/peers.test -test.v -test.timeout=20m -test.run='^TestCertificates'
