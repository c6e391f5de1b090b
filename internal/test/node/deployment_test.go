//go:build node

package node

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// These tests run one replica, so that no other hides a gap.

func TestDeployment(t *testing.T) {
	newRelease(t).apply(t, currentChart, "current", `
suites: [ingress, kong, knative, gateway, gateway-services, netbird]
ingressClasses: [signalbox, nginx]
webhooks: {optional: true}
extraArgs: [--client-body-timeout=1h, --client-header-timeout=1h]
replicas: 1
controllers: {replicas: 1}`)
	awaitServing(t)

	t.Run("writes status", func(t *testing.T) {
		kubectl(t, "--namespace=default", "wait", "--timeout=-1s", "ingress/shop", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+ingressBalancer)
		kubectl(t, "--namespace=default", "wait", "--timeout=-1s", "gateway/edge", "--for=condition=Programmed")
	})
	t.Run("stores the owner of a host", func(t *testing.T) {
		await(t, "a Lease to name it", func() error {
			stored := kubectl(t, "get", "leases", `--output=jsonpath={.items[*].metadata.annotations.signalbox\.dev/host-owners}`)
			if !strings.Contains(stored, "shop.test default") {
				return fmt.Errorf("they say %q", stored)
			}
			return nil
		})
	})
	t.Run("answers the webhooks", checkWebhooks)
	t.Run("spills an upload to disk", checkUpload)
	t.Run("loses no request while a backend rolls out", func(t *testing.T) {
		underLoad(t, func() {
			replacePods(t, "default", "deployment/web", "app=web", func() { kubectl(t, "--namespace=default", "rollout", "restart", "deployment/web") })
		})
		assertNoRestart(t)
	})
	t.Run("loses no request in a rolling restart", func(t *testing.T) {
		underLoad(t, func() {
			replacePods(t, systemNamespace, "deployment/signalbox", proxyPods, func() { kubectl(t, "rollout", "restart", "deployment/signalbox") })
		})
		assertNoRestart(t)
	})
}

func TestUpgrade(t *testing.T) {
	const values = "{replicas: 1, controllers: {replicas: 1}}"
	releasedChart := filepath.Join(run(t, "hack/released.sh"), currentChart)
	for _, helm := range []string{"3", "4"} {
		t.Run("Helm "+helm, func(t *testing.T) {
			r := newRelease(t, helm)
			r.apply(t, releasedChart, "released", values)
			awaitServing(t)
			balancers := func() string {
				return kubectl(t, "get", "services", `--output=jsonpath={range .items[?(@.spec.type=="LoadBalancer")]}{.metadata.uid} {.spec} {end}`)
			}
			before := balancers()

			underLoad(t, func() {
				replacePods(t, systemNamespace, "deployment/signalbox", "app.kubernetes.io/name=signalbox", func() { r.apply(t, currentChart, "current", values) })
				// The Gateway's Service is safe only once the new controllers have seen it.
				pod := kubectl(t, "get", "pods", "--selector=app.kubernetes.io/component=controllers", "--output=jsonpath={.items[0].metadata.name}")
				await(t, "the new controllers to lead", func() error {
					if holder := kubectl(t, "get", "lease/signalbox-controllers", "--output=jsonpath={.spec.holderIdentity}"); !strings.HasPrefix(holder, pod) {
						return fmt.Errorf("%q leads", holder)
					}
					return nil
				})
			})

			assert.Equal(t, "signalbox:current", kubectl(t, "get", "pods", "--selector="+proxyPods, "--output=jsonpath={.items[*].spec.containers[*].image}"))
			assert.Equal(t, before, balancers())
			assertNoRestart(t)
		})
	}
}

// checkWebhooks has the API server call both Deployments, through their Services.
func checkWebhooks(t *testing.T) {
	const faultyIngress = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: faulty, annotations: {nginx.ingress.kubernetes.io/whitelist-source-range: not-a-range}}
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}`
	const faultyPod = `
apiVersion: v1
kind: Pod
metadata: {name: faulty, annotations: {netbird.io/setup-key: absent}}
spec: {containers: [{name: app, image: node.test/busybox:1}]}`
	for manifest, want := range map[string]string{faultyIngress: "not-a-range", faultyPod: "denied the request"} {
		await(t, "a webhook to say "+want, func() error {
			_, err := try(manifest, "kubectl", "create", "--dry-run=server", "--warnings-as-errors", "--filename=-")
			if err == nil || !strings.Contains(err.Error(), want) {
				return fmt.Errorf("the answer is: %w", err)
			}
			return nil
		})
	}
}

// checkUpload holds back a body's last byte until the node shows the file that has the rest.
func checkUpload(t *testing.T) {
	body := strings.Repeat("0123456789abcdef", 8<<20/16)
	conn, err := net.DialTimeout("tcp", ingressBalancer+":80", time.Minute)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: upload.test\r\nContent-Length: %d\r\n\r\n%s", len(body), body[:len(body)-1])
	require.NoError(t, err)

	await(t, "a temporary file", func() error {
		_, err := try("", "hack/node/exec.sh", "sh", "-c", `find /proc/[0-9]*/fd -lname '/tmp/signalbox-*' 2>/dev/null | grep .`)
		return err
	})

	_, err = io.WriteString(conn, body[len(body)-1:])
	require.NoError(t, err)
	raw, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	response, err := traffic.ReadResponse(raw)
	require.NoError(t, err)
	digest := sha256.Sum256([]byte(body))
	assert.Equal(t, hex.EncodeToString(digest[:]), response.Echo.Body, "%s", response)
}
