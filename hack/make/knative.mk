.PHONY: conformance-knative
conformance-knative: control-plane build ## Run Knative's Ingress suite, on Linux; RUN='grpc|tls' picks tests
	go build -o bin/conformance/knative/ knative.dev/networking/test/test_images/...
	go test -vet=off -tags=conformance -c -o bin/conformance/knative/suite ./internal/test/conformance/knative
	@echo "Running the suite; its log is bin/conformance/knative/suite.log."
	@hack/in-network-namespace.sh unshare --mount bin/conformance/knative/suite -test.v -test.timeout=5m -test.parallel=8 \
		-test.run='^TestIngressConformance$$/^($(or $(RUN),.*))$$' 2>&1 | tee bin/conformance/knative/suite.log | grep -E '^( {0,4}--- |PASS|FAIL|panic)'
