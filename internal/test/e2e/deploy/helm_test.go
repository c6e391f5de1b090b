package deploy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const chart = "config/chart"

// The scripts that install Helm 4 and Helm 3, and the last release's source. Each prints a path.
var (
	helm4    = installed("hack/helm.sh")
	helm3    = installed("hack/helm.sh", "3")
	released = installed("hack/released.sh")
)

func installed(script string, args ...string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		install := exec.Command(controlplane.RepoPath(script), args...)
		install.Stderr = os.Stderr
		path, err := install.Output()
		return strings.TrimSpace(string(path)), err
	})
}

// helm runs Helm 4 against the test's cluster, with values as a file if there are any.
func helm(e *harness.Env, values string, args ...string) (stdout, stderr string, err error) {
	e.T.Helper()
	return runHelm(e, helm4, values, args...)
}

func runHelm(e *harness.Env, program func() (string, error), values string, args ...string) (stdout, stderr string, err error) {
	e.T.Helper()
	path, err := program()
	require.NoError(e.T, err)
	if values != "" {
		args = append(args, "--values=-")
	}
	home := filepath.Dir(e.ControlPlane.Kubeconfig)
	cmd := exec.CommandContext(context.Background(), path, append([]string{"--namespace=" + systemNamespace}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + e.ControlPlane.Kubeconfig, "HOME=" + home}
	var messages strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = controlplane.RepoPath(), strings.NewReader(values), &messages
	out, err := cmd.Output()
	return string(out), messages.String(), err
}

func mustHelm(e *harness.Env, values string, args ...string) string {
	e.T.Helper()
	stdout, stderr, err := helm(e, values, args...)
	require.NoError(e.T, err, stderr)
	require.NotRegexp(e.T, "PodSecurity|unknown field", stderr)
	return stdout
}

// TestHelmRelease follows one release from its install to its uninstall, on a cluster of its own since it leaves CRDs.
func TestHelmRelease(t *testing.T) {
	t.Parallel()
	crds, err := gatewayapi.CRDs("standard")
	require.NoError(t, err)
	kongsOwn := controlplane.RepoPath("config/crd/configuration.konghq.com/kongconsumers.yaml")
	e := harness.NewIsolated(t, controlplane.Options{CRDs: []string{crds, kongsOwn}})
	ports, release, err := gatewayapi.ReservePorts(2)
	require.NoError(t, err)
	defer release()

	mustHelm(e, "", "install", "signalbox", chart, "--create-namespace")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}
	e.Update(namespace, func() { namespace.Labels["pod-security.kubernetes.io/warn"] = "restricted" })
	giveAddress(e)
	usersObjects := e.Apply(`
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata: {name: id}
plugin: correlation-id
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: signalbox
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: web, port: 80}]}]`)

	t.Run("serves Ingresses and Gateways by default", func(t *testing.T) {
		e := e.For(t)
		proxy, controllers := deployed(e, "signalbox"), deployed(e, "signalbox-controllers")
		checkPodTemplate(e, proxy)
		assert.ElementsMatch(t, []string{systemNamespace + "/signalbox-leader-election", "signalbox-gateway-services"}, controllers.roles)
		assert.NotContains(t, proxy.roles, "signalbox-gateway-services")
		proxy.flags, controllers.flags = append(proxy.flags, "--listener-host=127.0.0.1"), append(controllers.flags, "--gateway-ports="+ports)
		controllers.start(e)
		expectServes(e, proxy.start(e))

		e.Await("the Gateway's route", func() error {
			var services corev1.ServiceList
			require.NoError(t, e.Client.List(t.Context(), &services, client.InNamespace(systemNamespace)))
			at := slices.IndexFunc(services.Items, func(s corev1.Service) bool { return s.Labels["app.kubernetes.io/managed-by"] != "Helm" })
			if at < 0 {
				return harness.Want(false, "it has no Service")
			}
			assert.Subset(t, proxy.deployment.Spec.Template.Labels, services.Items[at].Spec.Selector)
			response, err := traffic.Client{HTTP: fmt.Sprint("127.0.0.1:", services.Items[at].Spec.Ports[0].TargetPort.IntVal)}.Do(t.Context(), "http://app.test/")
			if err != nil {
				return err
			}
			return traffic.From("web")(response)
		})
	})

	watched := e.In(e.NewNamespace())
	values := `
suites: [ingress, netbird]
watchNamespaces: [` + watched.Namespace + `]
ingressClasses: [signalbox, nginx]
config: {proxy-body-size: 10, proxy-buffer-size: 10000000, use-gzip: true}
udpServices: {"53": "` + watched.Namespace + `/dns:53"}
autoscaling: {enabled: true}
webhooks: {optional: true}
extraArgs: [--access-log]
hostOwners: {a.test: team-a, "*.b.test": team-b}
hostHold: 1h
http3: true
service: {annotations: {example.test/balancer: internal}, extraPorts: [{name: db, port: 5432}]}
`
	certificate := &corev1.Secret{ObjectMeta: inSystem("signalbox-webhook")}
	t.Run("follows its values after an upgrade", func(t *testing.T) {
		e := watched.For(t)
		mustHelm(e, values, "upgrade", "signalbox", chart)
		e.Get(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: signalbox})
		e.AwaitGone(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "signalbox-ingress"}})
		service, config := &corev1.Service{ObjectMeta: signalbox}, &corev1.ConfigMap{ObjectMeta: inSystem("signalbox-config")}
		e.Get(service)
		e.Get(config)
		assert.Equal(t, "internal", service.Annotations["example.test/balancer"])
		require.Len(t, service.Spec.Ports, 5)
		assert.Equal(t, []any{int32(5432), corev1.ProtocolUDP}, []any{service.Spec.Ports[3].TargetPort.IntVal, service.Spec.Ports[4].Protocol})
		assert.Equal(t, map[string]string{"proxy-body-size": "10", "proxy-buffer-size": "10000000", "use-gzip": "true"}, config.Data)

		// Play the kubelet's part.
		e.Get(certificate)
		mounted := t.TempDir()
		for name, content := range certificate.Data {
			require.NoError(t, os.WriteFile(filepath.Join(mounted, name), content, 0o600))
		}
		proxy := deployed(e, "signalbox")
		assert.Equal(t, []string{"*.b.test=team-b", "a.test=team-a"}, proxy.values("--host-owners"))
		assert.Equal(t, []string{"1h"}, proxy.values("--host-hold"))
		assert.Equal(t, []string{"1h"}, deployed(e, "signalbox-controllers").values("--host-hold"))
		m := e.LaunchManager(proxy.credentials, append(proxy.localFlags(), "--udp-services-configmap=", "--webhook-bind-address=127.0.0.1:0", "--webhook-cert-path="+mounted)...)
		m.AwaitReady()
		expectServes(e, m)
		limited := harness.Ingress("limited", "limited.test", "/", "web")
		limited.Spec.IngressClassName = new("nginx")
		e.Create(limited)
		m.Await("http://limited.test/", traffic.Status(http.StatusRequestEntityTooLarge), traffic.Method(http.MethodPost), traffic.Body("more than ten bytes"))
		assert.Contains(t, m.Stdout(), `"path":"/"`)
		checkStatus(e, proxy)
		asManager, err := client.New(proxy.credentials, client.Options{})
		require.NoError(t, err)
		assert.True(t, apierrors.IsForbidden(asManager.List(t.Context(), &corev1.SecretList{}, client.InNamespace("default"))))

		webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "signalbox-ingress"}}
		e.Get(webhooks)
		target, roots := webhooks.Webhooks[0].ClientConfig, x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(target.CABundle))
		e.Get(&corev1.Service{ObjectMeta: inSystem(target.Service.Name)})
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: target.Service.Name + "." + target.Service.Namespace + ".svc"}}
		conn, err := dialer.DialContext(t.Context(), "tcp", m.Process.Addresses().Webhooks)
		require.NoError(t, err)
		require.NoError(t, conn.Close())
	})

	t.Run("becomes a DaemonSet, and keeps its certificate", func(t *testing.T) {
		e := e.For(t)
		mustHelm(e, values, "upgrade", "signalbox", chart, "--set=kind=DaemonSet,autoscaling.enabled=false,service.type=ClusterIP")
		e.Get(&appsv1.DaemonSet{ObjectMeta: signalbox})
		e.AwaitGone(&appsv1.Deployment{ObjectMeta: signalbox})
		after := &corev1.Secret{ObjectMeta: inSystem(certificate.Name)}
		e.Get(after)
		assert.Equal(t, certificate.Data, after.Data)
	})

	t.Run("leaves users' objects at its uninstall", func(t *testing.T) {
		e := e.For(t)
		mustHelm(e, "", "uninstall", "signalbox")
		e.AwaitGone(&appsv1.DaemonSet{ObjectMeta: signalbox})
		e.AwaitGone(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "signalbox-netbird"}})
		crd := func(name string) client.Object {
			return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
		}
		theirs := crd("kongconsumers.configuration.konghq.com")
		kept := []client.Object{namespace, theirs, crd("kongplugins.configuration.konghq.com"), crd("nbgroups.netbird.io")}
		for _, object := range usersObjects {
			kept = append(kept, object)
		}
		for _, object := range kept {
			e.Get(object)
			assert.Nil(t, object.GetDeletionTimestamp(), object.GetName())
		}
		assert.Empty(t, theirs.GetLabels(), "a CRD that was there is left alone")
	})
}

func TestHelmRefusesMistakes(t *testing.T) {
	e := harness.New(t)
	for values, want := range map[string]string{
		"replica: 3": "replica",
		"service: {externalTraficPolicy: Cluster}":                  "externalTraficPolicy",
		"controllers: {resources: {limit: {}}}":                     "limit",
		"kind: Daemonset":                                           "DaemonSet",
		"sharedSecrets: [wildcard]":                                 "sharedSecrets",
		"hostHold: 5 minutes":                                       "hostHold",
		"hostOwners: {a.test: Team A}":                              "hostOwners",
		"extraArgs: [--suites=alb]":                                 "list it in suites",
		"suites: [ingres]":                                          `no suite "ingres"; choose from alb, `,
		"suites: [leader-election]":                                 "no suite",
		"suites: [alb]":                                             "needs clusterName",
		"{config: {a: b}, existingConfigMap: a/b}":                  "keep one",
		`tcpServices: {"443": "a/b:443"}`:                           "TCP port 443 twice",
		`{tcpServices: {"10254": "a/b:1"}, healthCheckPort: 10254}`: "port 10254 is wanted for health-check",
		"service: {ports: {http: 0, https: 0}}":                     "no port",
		"extraServices: {internal: {annotations: {a: b}}}":          "type",
		"{kind: DaemonSet, autoscaling: {enabled: on}}":             "cannot be scaled",
	} {
		_, stderr, err := helm(e, values, "template", "signalbox", chart)
		require.Error(t, err, values)
		assert.Contains(t, stderr, want, values)
	}
}
