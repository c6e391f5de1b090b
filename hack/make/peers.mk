# Tests beside other projects' real programs. docs/testing-peers.md says how to start those.

.PHONY: test-netbird
test-netbird: control-plane ## Run the netbird suite against the server at NETBIRD_URL, with NETBIRD_TOKEN
	@test -n "$(NETBIRD_URL)" -a -n "$(NETBIRD_TOKEN)" || { echo "Set NETBIRD_URL and NETBIRD_TOKEN; see docs/testing-peers.md." >&2; exit 1; }
	$(GO_TEST) -count=1 ./internal/test/e2e/netbird

.PHONY: test-sign-in
test-sign-in: control-plane ## Sign in, refresh and sign out in Chromium, against the Dex at DEX_URL
	OAUTH2_PROXY="$$(hack/oauth2-proxy.sh)" $(GO_TEST) -count=1 -tags=peers -run='^TestSignIn' ./internal/test/peers

.PHONY: test-kong
test-kong: control-plane ## Use the Kong at KONG_ADMIN_URL as the data plane, and compare its answers with the built-in proxy's
	$(GO_TEST) -count=1 -tags=peers -run='^(TestOnKong|TestBesideKong)' ./internal/test/e2e/kong
