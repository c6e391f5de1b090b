package tail

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: signalbox, labels: {app.kubernetes.io/name: signalbox}}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec: {containers: [{name: manager, image: signalbox, args: [manager, --tail-port=18081]}]}`

// installation is a Deployment whose pods are managers in this process.
type installation struct {
	*harness.Env
}

func install(t *testing.T) *installation {
	i := &installation{Env: harness.New(t)}
	i.Apply(deployment)
	return i
}

func (i *installation) addReplica(t *testing.T, name string) *harness.Manager {
	address := servers.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	m := i.StartManager("--tail-port=" + port)
	i.AddForwardedPod(metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "proxy"}}, "18081", address)
	return m
}

// kubeconfig is that of a user who may list the workloads and pods, and has the further rules.
func (i *installation) kubeconfig(t *testing.T, rules ...rbacv1.PolicyRule) string {
	rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"", "apps"}, Resources: []string{"pods", "deployments", "daemonsets"}, Verbs: []string{"list"}})
	path, err := i.ControlPlane.WriteKubeconfig(i.Credentials(controlplane.Role{Namespace: i.Namespace, Rules: rules}))
	require.NoError(t, err)
	return path
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (i *installation) tail(ctx context.Context, to io.Writer, args ...string) error {
	cmd := inspect.TailCommand()
	cmd.SilenceUsage = true
	cmd.SetOut(to)
	cmd.SetErr(to)
	cmd.SetArgs(append(args, "-n", i.Namespace))
	return cmd.ExecuteContext(ctx)
}

func (i *installation) awaitText(out *output, pattern string) {
	i.Await(pattern, func() error {
		return harness.Want(regexp.MustCompile(pattern).MatchString(out.String()), "the output is %s", out)
	})
}

func TestTailFollowsEveryReplica(t *testing.T) {
	i := install(t)
	i.Backend("web")
	i.Create(harness.Ingress("shop", "shop.test", "/", "web"), harness.Ingress("broken", "broken.test", "/", "absent"))
	first := i.addReplica(t, "first")
	kubeconfig := i.kubeconfig(t, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/portforward"}, Verbs: []string{"create"}})

	var (
		all, failures output
		running       sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() { assert.NoError(t, i.tail(ctx, &all, "--kubeconfig", kubeconfig)) })
	running.Go(func() {
		assert.NoError(t, i.tail(ctx, &failures, "--kubeconfig", kubeconfig, "--status=5xx", "-o", "json"))
	})
	i.awaitText(&all, "Following first")
	second := i.addReplica(t, "second")
	i.awaitText(&all, "Following second")
	i.awaitText(&failures, "(?s)Following first.*Following second")

	first.Expect("http://shop.test/cart?token=hunter2", traffic.From("web"), traffic.Header("Authorization", "Bearer hunter2"))
	second.Expect("http://broken.test/", traffic.Status(http.StatusServiceUnavailable))
	i.awaitText(&all, `200 GET shop.test/cart \S+  from the backend  127.0.0.1 > Ingress \S+/shop > \S+/web:80 > `)
	i.awaitText(&all, `503 GET broken.test/ \S+  (no_endpoints|invalid_backend)`)
	i.awaitText(&failures, `\{"replica":"second",.*"status":503`)
	assert.NotContains(t, failures.String(), "shop.test")
	assert.NotContains(t, all.String(), "hunter2")

	second.Stop()
	i.awaitText(&all, "Lost second")
}

func TestTailNeedsTheCallersPermission(t *testing.T) {
	i := install(t)
	i.addReplica(t, "first")
	require.ErrorContains(t, i.tail(t.Context(), io.Discard, "--kubeconfig", i.kubeconfig(t)), `cannot create resource "pods/portforward"`)
	require.ErrorContains(t, i.tail(t.Context(), io.Discard, "--cause=timeout"), "choose from any, malformed_request")
}
