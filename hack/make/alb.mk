TEST_TOOLS += moto

.PHONY: moto
moto:
	@hack/moto.sh > /dev/null
