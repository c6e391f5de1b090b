GENERATED_DOCS += annotation-reference

.PHONY: annotation-reference
annotation-reference: build
	bin/signalbox annotation-reference > bin/annotations.md
	bin/signalbox configmap-reference > bin/configmap.md
	bin/signalbox snippet-reference > bin/snippets.md
	mv bin/annotations.md bin/configmap.md bin/snippets.md docs/reference/

REQUESTS ?= 6000

.PHONY: test-oracle
test-oracle: $$(TEST_TOOLS) ## Compare answers with real nginx's; REQUESTS=1000000 is the long run
	$(GO_TEST) -tags=oracle -run='^TestOracle' ./internal/dataplane/proxy/http1 ./internal/dataplane/proxy/serve
	$(GO_TEST) -tags=oracle -timeout=0 ./internal/test/e2e/oracle -requests=$(REQUESTS)

.PHONY: test-ingress-nginx
test-ingress-nginx: $$(TEST_TOOLS) ## The same against a running ingress-nginx; takes CONTROLLER_KUBECONFIG and BACKEND_IP
	$(GO_TEST) -tags=oracle -timeout=0 -count=1 ./internal/test/e2e/oracle -requests=$(REQUESTS) \
		-controller-kubeconfig=$(or $(CONTROLLER_KUBECONFIG),$(error set CONTROLLER_KUBECONFIG)) -backend-ip=$(BACKEND_IP)
