.PHONY: conformance
conformance: control-plane build ## Run the Gateway API suite, on Linux; RUN='HTTPRoute.*' picks tests
	go build -o bin/conformance/ sigs.k8s.io/gateway-api/conformance/echo-basic ./internal/test/conformance/dns
	go test -vet=off -tags=conformance -c -o bin/conformance/suite ./internal/test/conformance
	go mod download sigs.k8s.io/gateway-api
	@echo "Running the suite; its log is bin/conformance/suite.log."
	@hack/in-network-namespace.sh bin/conformance/suite -test.v -test.timeout=25m -test.parallel=8 -test.run='^TestConformance$$/^($(or $(RUN),.*))$$' \
		--version='$(VERSION)' 2>&1 | tee bin/conformance/suite.log | grep -E '^( {0,4}--- |PASS|FAIL|panic|GATEWAY-)'
