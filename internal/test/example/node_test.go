//go:build node

package example_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// The node is emulated, and so is slow.
const (
	nodeTimeout = 15 * time.Minute
	waitFlag    = "--timeout=15m"
)

const nodeVolume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: shop}
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv/shop}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
`

// TestNodeRunsTheDatabase runs under hack/node/run.sh.
func TestNodeRunsTheDatabase(t *testing.T) {
	require.NotEmpty(t, os.Getenv("NODE_DIR"), "run this test with make test-node-example")
	dir := controlplane.RepoPath("docs/database")
	k := func(args ...string) string { t.Helper(); return run(t, dir, "kubectl", args...) }
	apply := func(manifests string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "kubectl", "apply", "--filename=-")
		cmd.Stdin = strings.NewReader(manifests)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	ready := func() { t.Helper(); k("wait", "--for=condition=Ready", "database/shop", waitFlag) }

	const image = "IMG=node.test/databases:v1"
	load := controlplane.RepoPath("hack/node/load-image.sh")
	run(t, dir, "make", "image", image)
	run(t, dir, load, "bin/databases-image.tar")
	for _, store := range []string{firstImage, secondImage} {
		run(t, dir, "make", "store-image", "STORE_IMG="+store)
		run(t, dir, load, "bin/kvstore-image.tar")
	}
	run(t, dir, "make", "deploy", image, "DEPLOY_FLAGS="+waitFlag)
	t.Log("The operator is deployed")

	run(t, dir, controlplane.RepoPath("hack/node/exec.sh"), "mkdir", "-p", "/srv/shop")
	apply(nodeVolume)
	sample := inFirstVersion.Replace(read(t, filepath.Join(dir, "sample.yaml")))
	// The Service's rules reach kube-proxy a moment after the pods are ready.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		cmd := exec.CommandContext(t.Context(), "kubectl", "apply", "--dry-run=server", "--filename=-")
		cmd.Stdin = strings.NewReader(sample)
		assert.NoError(c, cmd.Run())
	}, nodeTimeout, time.Second)
	apply(sample)
	ready()
	password, err := base64.StdEncoding.DecodeString(k("get", "secret/shop", "--output=jsonpath={.data.PASSWORD}"))
	require.NoError(t, err)
	// Every request has the first password.
	await := func(method, path, body, want string) {
		t.Helper()
		url := "http://" + k("get", "service/shop", "--output=jsonpath={.spec.clusterIP}") + ":5000" + path
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			answer, err := ask(t.Context(), method, url, string(password), body)
			assert.NoError(c, err)
			assert.Equal(c, want, answer)
		}, nodeTimeout, time.Second)
	}
	await(http.MethodPut, "/keys/order", "two lamps", "")
	t.Log("The database is ready, and has data")

	k("patch", "configmap/shop-settings", `--patch={"data":{"greeting":"Hi"}}`)
	await(http.MethodGet, "/settings/greeting", "", "Hi")
	t.Log("New settings have rolled the server")

	k("patch", "database/shop", "--type=merge", `--patch={"spec":{"image":"`+secondImage+`"}}`)
	ready()
	assert.Equal(t, secondImage, k("get", "pod/shop-0", "--output=jsonpath={.spec.containers[0].image}"))
	migrated, started := k("get", "job/shop", "--output=jsonpath={.status.completionTime}"), k("get", "pod/shop-0", "--output=jsonpath={.metadata.creationTimestamp}")
	assert.LessOrEqual(t, migrated, started, "the new server starts after the new migration")
	t.Log("A new image has migrated and rolled it")

	k("delete", "configmap/shop-settings")
	k("wait", "--for=condition=Stalled", "database/shop", waitFlag)
	await(http.MethodGet, "/keys/order", "", "two lamps")

	k("delete", "database/shop", "--cascade=foreground", waitFlag)
	k("wait", "--for=delete", "pod/shop-0", "job/shop", "service/shop", waitFlag)
	apply(sample)
	ready()
	await(http.MethodGet, "/keys/order", "", "two lamps")
	t.Log("The data and the password have outlasted the Database")

	run(t, dir, "make", "undeploy")
	await(http.MethodGet, "/keys/order", "", "two lamps")
}

func ask(ctx context.Context, method, url, password, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth("", password)
	request.Close = true
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}
