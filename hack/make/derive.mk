GENERATED_DOCS += example
RACE_PACKAGES += ./internal/test/e2e/derive/...

.PHONY: example
example:
	hack/example.sh
