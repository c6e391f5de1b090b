package nginx_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/migrate"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const ingressNginx = `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      containers: [{name: controller, image: controller, args: [/nginx-ingress-controller, "--configmap=$(POD_NAMESPACE)/settings", --election-id, leader]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {block-user-agents: crawler, client-header-timeout: "30"}
`

// The steps are those of docs/guides/leaving-ingress-nginx.md. The test writes the old controller's status in its place.
func TestCutOverAndBack(t *testing.T) {
	t.Parallel()
	const oldAddress = "192.0.2.200"
	e := harness.NewIsolated(t, controlplane.Options{})
	team := e.In(e.NewNamespace())
	e.Apply(ingressNginx)
	e.Backend("web")
	team.Backend("api")
	e.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "users"}, StringData: map[string]string{"auth": "ann:{PLAIN}open"}})
	shop := ingress("shop", "/", "web", nil, inNginxClass)
	e.Create(shop)
	team.Create(ingress("shop-api", "/api", "api", annotations{"auth-type": "basic", "auth-secret": e.Namespace + "/users"}, inNginxClass, onHost("shop.test")))
	oldControllerWrites := func() {
		e.UpdateStatus(shop, func() { shop.Status.LoadBalancer.Ingress = []netv1.IngressLoadBalancerIngress{{IP: oldAddress}} })
	}
	oldControllerWrites()

	var printed strings.Builder
	cmd := migrate.Command()
	cmd.SetOut(&printed)
	cmd.SetArgs([]string{"--kubeconfig", e.ControlPlane.Kubeconfig, "-o", "flags"})
	require.NoError(t, cmd.ExecuteContext(t.Context()))
	flags := slices.DeleteFunc(strings.Split(strings.TrimSpace(printed.String()), "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
	assert.Subset(t, flags, []string{"--client-header-timeout=30s", fmt.Sprintf("--shared-secrets=%s/users", e.Namespace)})
	start := func(classFlag string) *harness.Manager {
		m := e.StartManager(strings.Fields(strings.Replace(strings.Join(flags, " "), "--side-by-side-class", classFlag, 1))...)
		m.Await("http://shop.test/api", traffic.From("api"), password("ann", "open"))
		m.Await("http://shop.test/", fromWeb)
		m.Expect("http://shop.test/api", unauthorized)
		m.Expect("http://shop.test/", forbidden, traffic.Header("User-Agent", "crawler"))
		return m
	}
	leavesStatus := func(m *harness.Manager) {
		m.Stop()
		assert.NotContains(t, strings.Join(m.Writes(), "\n"), "/status")
		e.Get(shop)
		assert.Equal(t, []string{oldAddress}, harness.Addresses(shop))
	}
	leavesStatus(start("--side-by-side-class"))

	takenOver := start("--ingress-class")
	e.AwaitAddresses(shop, harness.PublishedAddress)
	takenOver.Stop()

	oldControllerWrites()
	leavesStatus(start("--side-by-side-class"))
}

func TestUninstallingIngressNginxOpensNothing(t *testing.T) {
	t.Parallel()
	e := harness.NewIsolated(t, controlplane.Options{})
	e.Backend("web")
	standard := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: nginx.StandardConfigMap.Namespace, Name: nginx.StandardConfigMap.Name},
		Data:       map[string]string{"whitelist-source-range": "192.0.2.0/24"},
	}
	require.NoError(t, e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: standard.Namespace}}))
	e.Create(standard, ingress("shop", "/", "web", nil, inNginxClass), ingress("own", "/", "web", nil))
	flags := []string{"--ingress-class=signalbox,nginx", "--leader-elect"}
	m := e.StartManager(flags...)
	m.Expect("http://shop.test/", forbidden)
	m.Await("http://own.test/", fromWeb)
	e.Await("the copy", func() error {
		return e.Client.Get(t.Context(), client.ObjectKey{Namespace: e.Namespace, Name: "signalbox-ingress-nginx"}, &coordinationv1.Lease{})
	})

	e.Delete(standard)
	e.Await("the manager to notice", func() error {
		return harness.Want(strings.Contains(m.Log(), "last content stays in force"), "it has not")
	})
	m.Expect("http://shop.test/", forbidden)
	m.Stop()
	e.StartManager(flags...).Expect("http://shop.test/", forbidden)
	e.StartManager("--ingress-class=nginx", "--configmap=ingress-nginx/absent").Expect("http://shop.test/", traffic.Status(http.StatusServiceUnavailable))
}
