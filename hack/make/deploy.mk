IMG ?= signalbox:dev
# The kustomization that `make deploy` and `make undeploy` act on.
OVERLAY ?= config/default
BUILD_IMAGE = go run ./generators/cmd/image --tag='$(IMG)' --version='$(VERSION)' --license=Apache-2.0 \
	--program=signalbox=./internal/cmd/signalbox --arg=manager --program=lowports=./internal/cmd/lowports --low-ports=lowports

.PHONY: image
image: ## Write the image IMG for this machine's architecture to bin/signalbox-image.tar
	$(BUILD_IMAGE) --tarball=bin/signalbox-image.tar

.PHONY: push
push: ## Push the image for amd64 and arm64 to IMG
	@test "$(origin IMG)" != file || { echo "Name the image: make push IMG=REGISTRY/signalbox:TAG" >&2; exit 1; }
	$(BUILD_IMAGE) --push

.PHONY: manifests
manifests: ## Print what `make deploy` would apply
	@hack/deploy.sh render '$(OVERLAY)' '$(IMG)'

.PHONY: deploy
deploy: ## Apply OVERLAY (config/default) with the image IMG to the current cluster
	@hack/deploy.sh apply '$(OVERLAY)' '$(IMG)'

.PHONY: undeploy
undeploy: ## Remove what `make deploy` applied, except CRDs and the namespace
	@hack/deploy.sh delete '$(OVERLAY)' '$(IMG)'
