//go:build node

package node

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// The addresses are those of hack/node/run.sh.
const (
	nodeAddress     = "198.51.100.2"
	ingressBalancer = "198.51.100.100"
	gatewayBalancer = "198.51.100.101"

	systemNamespace = "signalbox-system"
	// patience allows for emulation on a busy machine.
	patience = 15 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv("NODE_DIR") == "" {
		log.Fatal("These tests send traffic to pods, so they run only under hack/node/run.sh. Use make test-node.")
	}
	crds, err := gatewayapi.CRDs("standard")
	if err != nil {
		log.Fatal(err)
	}
	images := func(name string) string { return controlplane.RepoPath("bin/node-test", name+".tar") }
	for _, command := range [][]string{
		{"hack/node/load-image.sh", images("backend"), images("current"), images("released")},
		{"kubectl", "apply", "--server-side", "--filename=" + crds},
		{"kubectl", "wait", "--for=condition=Established", "--timeout=5m", "--all", "customresourcedefinitions"},
		{"kubectl", "apply", "--filename=internal/test/node/testdata/shop.yaml"},
	} {
		if _, err := try("", command...); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// try returns a command's standard output. Its error has the standard error.
func try(input string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var messages strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = controlplane.RepoPath(), strings.NewReader(input), &messages
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, messages.String())
	}
	return strings.TrimSpace(string(output)), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	output, err := try("", command...)
	require.NoError(t, err)
	return output
}

// kubectl acts in Signalbox's namespace, unless the arguments name another.
func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, append([]string{"kubectl", "--namespace=" + systemNamespace}, args...)...)
}

// onNode runs a shell script inside the virtual machine.
func onNode(t *testing.T, script string) string {
	t.Helper()
	return run(t, "hack/node/exec.sh", "sh", "-c", script)
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s: %v", what, err)
		time.Sleep(2 * time.Second)
	}
}

// awaitAnswer waits until the backend answers a URL through an address.
func awaitAnswer(t *testing.T, address, url string) {
	t.Helper()
	client := traffic.Client{HTTP: address + ":80", HTTPS: address + ":443"}
	await(t, url+" at "+address, func() error {
		response, err := client.Do(t.Context(), url)
		if err != nil {
			return err
		}
		return traffic.From("web")(response)
	})
}

// underLoad fails the test if any request to the Ingress or the Gateway fails during the change.
func underLoad(t *testing.T, change func()) {
	t.Helper()
	loads := map[string]*traffic.Load{}
	for address, url := range map[string]string{ingressBalancer: "http://shop.test/", gatewayBalancer: "http://gateway.test/"} {
		// Without the pause, refused connections would be tried so fast that the node could not recover.
		nextConnection := func() string {
			time.Sleep(500 * time.Millisecond)
			return address + ":80"
		}
		loads[url] = traffic.StartLoad(nextConnection, url, traffic.From("web"))
	}
	defer func() {
		for url, load := range loads {
			if err := load.Stop(); err != nil {
				t.Errorf("%s: %v", url, err)
			}
			t.Logf("%s: %d requests were answered", url, load.Answered())
		}
	}()
	awaitRound := func() {
		for url, load := range loads {
			finished := load.Round()
			require.Eventually(t, finished, patience, 100*time.Millisecond, url)
		}
	}
	awaitRound()
	change()
	awaitRound()
}

// replacePods makes a change, and waits until a workload has rolled out and all its earlier pods have ended.
func replacePods(t *testing.T, namespace, workload, selector string, change func()) {
	t.Helper()
	old := strings.Fields(kubectl(t, "--namespace="+namespace, "get", "pods", "--selector="+selector, "--output=name"))
	require.NotEmpty(t, old)
	change()
	kubectl(t, "--namespace="+namespace, "rollout", "status", workload)
	kubectl(t, append([]string{"--namespace=" + namespace, "wait", "--for=delete", "--timeout=-1s"}, old...)...)
}
