GENERATED_DOCS += example
RACE_PACKAGES += ./internal/test/e2e/derive/...

.PHONY: example
example:
	hack/example.sh

# The node has no network and is slow, so all is downloaded and compiled first.
.PHONY: test-node-example
test-node-example: ## Deploy the database example on a real kubelet, in a virtual machine
	$(MAKE) -C docs/database image store-image
	go -C docs/database tool -n deploy > /dev/null
	go test -vet=off -tags=node -c -o bin/example.test ./internal/test/example
	cd internal/test/example && ../../../hack/node/run.sh ../../../bin/example.test -test.v -test.timeout=90m -test.run='^TestNode'

GENERATED_DOCS += test-rows
TEST_ROWS := internal/test/testrows

# The tests need only the Go code, so the rest goes to bin/.
.PHONY: test-rows
test-rows:
	go run ./generators/cmd/controllers -table=$(TEST_ROWS)/kinds -apis=$(TEST_ROWS)/apis -output=$(TEST_ROWS)/zz_generated \
		-manifests=bin/test-rows -docs=bin/test-rows/kinds.md -name=toy
