NAME := databases
IMG ?= $(NAME):dev
# The kustomization that deploy and undeploy act on.
OVERLAY ?= config/default
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
KUBECTL ?= kubectl
export KUBECTL

.PHONY: build
build: controllers
	go build -o bin/$(NAME) .

# Regenerates the reconcilers, deep copies, CRDs, roles and Deployment.
.PHONY: controllers
controllers:
	go tool controllers -name $(NAME) -deployment

.PHONY: test
test: controllers
	go test ./...

# The next two need no Docker engine. image writes a file for this machine's architecture.
.PHONY: image
image: controllers
	go tool image --program=$(NAME)=. --tag='$(IMG)' --version='$(VERSION)' --tarball=bin/$(NAME)-image.tar

.PHONY: push
push: controllers
	@test "$(origin IMG)" != file || { echo "Name the image: make push IMG=REGISTRY/$(NAME):TAG" >&2; exit 1; }
	go tool image --program=$(NAME)=. --tag='$(IMG)' --version='$(VERSION)' --push

# The rest use the current kubeconfig context.
.PHONY: deploy
deploy: controllers
	go tool deploy -k '$(OVERLAY)' -image '$(IMG)' $(DEPLOY_FLAGS) apply

# Leaves the CRDs and the namespace, and so users' objects.
.PHONY: undeploy
undeploy: controllers
	go tool deploy -k '$(OVERLAY)' delete

.PHONY: install
install: controllers
	$(KUBECTL) apply --server-side -k config/crd

.PHONY: run
run: build
	bin/$(NAME) $(ARGS)

# A small server for the sample's pods to run.
STORE_IMG ?= registry.example.com/kvstore:1

.PHONY: store-image
store-image:
	go tool image --program=kvstore=./cmd/kvstore --tag='$(STORE_IMG)' --tarball=bin/kvstore-image.tar
