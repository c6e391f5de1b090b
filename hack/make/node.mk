NODE_TEST := bin/node-test

.PHONY: test-node
test-node: node-test-files ## Run the image and the chart on a real kubelet, in a virtual machine; needs root. RUN='Upgrade' picks tests
	hack/node/run.sh $(NODE_TEST)/suite -test.v -test.timeout=90m -test.run='$(RUN)'

# All is fetched and built beforehand, since the cluster's network namespace reaches nothing else.
.PHONY: node-test-files
node-test-files: helm helm-3
	mkdir -p $(NODE_TEST)/backend
	go mod download sigs.k8s.io/gateway-api
	$(MAKE) image IMG=signalbox:current
	mv bin/signalbox-image.tar $(NODE_TEST)/current.tar
	released=$$(hack/released.sh) && $(MAKE) --directory="$$released" image IMG=signalbox:released VERSION=released && \
		mv "$$released/bin/signalbox-image.tar" $(NODE_TEST)/released.tar
	go build -ldflags='-s -w' -o $(NODE_TEST)/backend/ ./internal/test/node/backend
	hack/node/pack-image.sh $(NODE_TEST)/backend node.test/backend:1 /backend > $(NODE_TEST)/backend.tar
	go test -vet=off -tags=node -c -o $(NODE_TEST)/suite ./internal/test/node
