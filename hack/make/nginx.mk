GENERATED_DOCS += annotation-reference

.PHONY: annotation-reference
annotation-reference: build
	bin/signalbox annotation-reference > bin/annotations.md
	mv bin/annotations.md docs/annotations.md
