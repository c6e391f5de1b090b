//go:build node

package node

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	proxyPods    = "app.kubernetes.io/component=proxy"
	currentChart = "config/chart"
)

// release is Signalbox's, under one version of Helm.
type release struct{ helm string }

// newRelease removes the release when the test ends. helmArgs are those of hack/helm.sh.
func newRelease(t *testing.T, helmArgs ...string) release {
	r := release{helm: run(t, append([]string{"hack/helm.sh"}, helmArgs...)...)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(kubectl(t, "get", "pods,events"))
			logs, _ := try("", "kubectl", "--namespace="+systemNamespace, "logs", "--selector="+proxyPods, "--prefix", "--tail=30")
			t.Log(logs)
		}
		run(t, r.helm, "uninstall", "signalbox", "--namespace="+systemNamespace, "--ignore-not-found")
		kubectl(t, "delete", "pods", "--all", "--grace-period=1")
		// The next test makes them anew, and need not wait for a lease to run out.
		kubectl(t, "delete", "services,leases", "--all")
		// The Gateway holds its class, which the next release must be able to make.
		kubectl(t, "delete", "--namespace=default", "--ignore-not-found", "--filename="+gatewayManifests)
		if _, err := try("", "kubectl", "get", "gatewayclass/signalbox"); err == nil {
			kubectl(t, "patch", "gatewayclass/signalbox", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
		}
	})
	return r
}

const gatewayManifests = "internal/test/node/testdata/gateway.yaml"

// apply installs or upgrades it.
func (r release) apply(t *testing.T, chart, tag, values string) {
	t.Helper()
	_, err := try(values, r.helm, "upgrade", "--install", "signalbox", chart, "--namespace="+systemNamespace, "--create-namespace", "--set=image.tag="+tag, "--values=-")
	require.NoError(t, err)
}

// awaitServing plays the cloud's part for the Ingresses' Service and the Gateway's, and waits until both lead to the backend.
func awaitServing(t *testing.T) {
	t.Helper()
	giveAddress := func(service, address string) {
		kubectl(t, "patch", service, "--subresource=status", "--type=merge", fmt.Sprintf(`--patch={"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, address))
	}
	giveAddress("service/signalbox", ingressBalancer)
	kubectl(t, "apply", "--namespace=default", "--filename="+gatewayManifests)
	kubectl(t, "rollout", "status", "deployment/signalbox")
	kubectl(t, "rollout", "status", "deployment/signalbox-controllers")
	kubectl(t, "--namespace=default", "rollout", "status", "deployment/web")
	var service string
	await(t, "the Gateway's Service", func() (err error) {
		service, err = try("", "kubectl", "--namespace="+systemNamespace, "get", "services",
			"--selector=gateway.networking.k8s.io/gateway-name=edge", "--output=jsonpath={.items[0].metadata.name}")
		return err
	})
	giveAddress("service/"+service, gatewayBalancer)
	awaitAnswer(t, ingressBalancer, "http://shop.test/")
	awaitAnswer(t, gatewayBalancer, "http://gateway.test/")
}

func assertNoRestart(t *testing.T) {
	t.Helper()
	assert.Regexp(t, `^0( 0)*$`, kubectl(t, "get", "pods", "--selector="+proxyPods, "--output=jsonpath={.items[*].status.containerStatuses[*].restartCount}"))
}

// proxyProcess starts a script on the node with the ID of a process that faces traffic, as $pid.
const proxyProcess = `pid=$(grep --files-with-matches --text -- '--[h]ttp-address=' /proc/[0-9]*/cmdline | head -1 | cut -d/ -f3); `
