TEST_TOOLS += helm helm-3 prometheus

.PHONY: helm helm-3 prometheus
helm-3:
	@hack/helm.sh 3 > /dev/null

helm prometheus:
	@hack/$@.sh > /dev/null
