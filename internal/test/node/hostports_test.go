//go:build node

package node

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const memoryLimit = 160 << 20

func TestHostPorts(t *testing.T) {
	newRelease(t).apply(t, currentChart, "current", fmt.Sprintf(`
suites: [ingress]
kind: DaemonSet
hostPorts: {http: 80, https: 443}
service: {type: ClusterIP}
resources: {limits: {memory: %d}}
extraArgs: [--client-header-timeout=1h]`, memoryLimit))
	kubectl(t, "rollout", "status", "daemonset/signalbox")
	awaitAnswer(t, nodeAddress, "http://shop.test/")
	awaitAnswer(t, nodeAddress, "https://shop.test/")
	kubectl(t, "--namespace=default", "wait", "--timeout=-1s", "ingress/shop", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+nodeAddress)

	t.Run("stays within its cgroup", checkMemoryLimit)
}

// checkMemoryLimit leaves more bytes in unfinished requests than the container may hold.
func checkMemoryLimit(t *testing.T) {
	cgroup := func(file string) string {
		return onNode(t, proxyProcess+"cat /sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup)/"+file)
	}
	require.Equal(t, fmt.Sprint(memoryLimit), cgroup("memory.max"))

	head := "GET / HTTP/1.1\r\nHost: shop.test\r\n" + strings.Repeat("X-Padding: "+strings.Repeat("x", 4000)+"\r\n", 14)
	const batch = 100
	for sent := 0; sent < memoryLimit*5/4; sent += batch * len(head) {
		for range batch {
			conn, err := net.DialTimeout("tcp", nodeAddress+":80", patience)
			require.NoError(t, err, "after %d bytes", sent)
			t.Cleanup(func() { _ = conn.Close() })
			require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
			// The proxy may close it, which is what keeps it within the limit.
			_, _ = io.WriteString(conn, head)
		}
		// Others are still served. Waiting for that also keeps the pace to what an emulated processor can take.
		awaitAnswer(t, nodeAddress, "http://shop.test/")
	}

	t.Logf("The peak was %s of %d bytes.", cgroup("memory.peak"), memoryLimit)
	assert.Contains(t, cgroup("memory.events"), "oom_kill 0")
	assertNoRestart(t)
}

func TestHostNetwork(t *testing.T) {
	newRelease(t).apply(t, currentChart, "current", `
suites: [ingress, knative]
ingressClasses: [signalbox, nginx]
kind: DaemonSet
hostNetwork: true
healthCheckPort: 10254
tcpServices: {"8080": "default/web:80"}
service: {type: ClusterIP}`)
	kubectl(t, "rollout", "status", "daemonset/signalbox")
	awaitAnswer(t, nodeAddress, "http://shop.test/")
	awaitAnswer(t, nodeAddress, "https://shop.test/")

	for port, check := range map[string]traffic.Check{"80": traffic.Status(http.StatusOK), "10254": traffic.Status(http.StatusOK), "8080": traffic.From("web")} {
		response, err := traffic.Client{HTTP: nodeAddress + ":" + port}.Do(t.Context(), "http://"+nodeAddress+"/healthz")
		require.NoError(t, err, port)
		assert.NoError(t, check(response), port)
	}

	listening := onNode(t, proxyProcess+`ss --listening --tcp --numeric --processes --no-header | grep "pid=$pid," | tr -s ' ' | cut -d' ' -f4`)
	assert.ElementsMatch(t, []string{"*:80", "*:443", "*:8080", "*:10254", "127.0.0.1:8001", "127.0.0.1:8081", "127.0.0.1:9080"}, strings.Fields(listening))
	status := onNode(t, proxyProcess+"cat /proc/$pid/status")
	assert.Regexp(t, `Uid:\s+65532\s`, status)
	assert.Regexp(t, `CapEff:\s+0+400\n`, status, "only NET_BIND_SERVICE")
	assert.Regexp(t, `NoNewPrivs:\s+1\n`, status)
}
