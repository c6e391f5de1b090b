// Package deploy tests config/ and `make deploy` on a real API server. Each test
// installs and removes Signalbox under its real names, so no two run at once.
package deploy

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const (
	systemNamespace     = "signalbox-system"
	image               = "registry.example.test:5000/team/signalbox:v1"
	loadBalancerAddress = "192.0.2.80"
)

var signalbox = metav1.ObjectMeta{Namespace: systemNamespace, Name: "signalbox"}

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

// runMake runs a target against the test's cluster, and returns its standard output.
func runMake(e *harness.Env, args ...string) string {
	e.T.Helper()
	cmd := exec.CommandContext(context.Background(), "make", append([]string{"--silent"}, args...)...)
	cmd.Dir = controlplane.RepoPath()
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "KUBECONFIG="+e.ControlPlane.Kubeconfig,
		"KUBECTL="+filepath.Join(e.ControlPlane.Assets, "kubectl"), "KUBECACHEDIR="+filepath.Dir(e.ControlPlane.Kubeconfig))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(e.T, err, stderr.String())
	require.NotContains(e.T, stderr.String(), "PodSecurity")
	return string(out)
}

// installation is what `make deploy` or Helm left in the cluster.
type installation struct {
	deployment *appsv1.Deployment
	// flags are the container's, as the kubelet would expand them.
	flags []string
	// tailPort replaces the container's, which only one manager on this machine could have. It is off by default.
	tailPort    int
	credentials *rest.Config
	// roles are "role" for each ClusterRoleBinding of its account, and "namespace/role" for each RoleBinding.
	roles []string
}

func deploy(e *harness.Env, overlay string) *installation {
	e.T.Helper()
	runMake(e, "deploy", "OVERLAY="+overlay, "IMG="+image)
	e.T.Cleanup(func() { runMake(e, "undeploy", "OVERLAY="+overlay) })

	giveAddress(e)
	return deployed(e, "signalbox")
}

// giveAddress plays the cloud's part.
func giveAddress(e *harness.Env) {
	service := &corev1.Service{ObjectMeta: signalbox}
	e.UpdateStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: loadBalancerAddress}} })
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: systemNamespace, Name: name}
}

func deployed(e *harness.Env, name string) *installation {
	e.T.Helper()
	return deployedIn(e, systemNamespace, name)
}

func deployedIn(e *harness.Env, namespace, name string) *installation {
	e.T.Helper()
	in := &installation{deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}}
	e.Get(in.deployment)
	pod := in.deployment.Spec.Template.Spec
	require.Equal(e.T, "manager", pod.Containers[0].Args[0])
	for _, flag := range pod.Containers[0].Args[1:] {
		for _, variable := range pod.Containers[0].Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
				flag = strings.ReplaceAll(flag, "$("+variable.Name+")", namespace)
			}
		}
		in.flags = append(in.flags, flag)
	}
	var err error
	in.credentials, err = e.ControlPlane.ServiceAccountConfig(e.T.Context(), namespace, pod.ServiceAccountName)
	require.NoError(e.T, err)
	in.awaitRoles(e, pod.ServiceAccountName)
	return in
}

func (in *installation) awaitRoles(e *harness.Env, account string) {
	e.T.Helper()
	add := func(namespace, name string, subjects []rbacv1.Subject) {
		if !slices.Contains(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: in.deployment.Namespace, Name: account}) {
			return
		}
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
		e.Get(role)
		require.NoError(e.T, e.ControlPlane.AwaitRole(e.T.Context(), in.deployment.Namespace, account, controlplane.Role{Namespace: namespace, Rules: role.Rules}))
		in.roles = append(in.roles, strings.TrimPrefix(namespace+"/"+name, "/"))
	}
	var clusterWide rbacv1.ClusterRoleBindingList
	require.NoError(e.T, e.Client.List(e.T.Context(), &clusterWide))
	for _, binding := range clusterWide.Items {
		add("", binding.RoleRef.Name, binding.Subjects)
	}
	var namespaced rbacv1.RoleBindingList
	require.NoError(e.T, e.Client.List(e.T.Context(), &namespaced))
	for _, binding := range namespaced.Items {
		add(binding.Namespace, binding.RoleRef.Name, binding.Subjects)
	}
}

// values returns all that a flag is given.
func (in *installation) values(name string) (values []string) {
	for _, flag := range in.flags {
		if list, ok := strings.CutPrefix(flag, name+"="); ok {
			values = append(values, strings.Split(list, ",")...)
		}
	}
	return values
}

// localFlags are the container's, with its sockets moved to loopback and a short wait at shutdown.
func (in *installation) localFlags() []string {
	flags := slices.Clone(in.flags)
	for _, socket := range []string{"http", "https", "cluster-local", "health-probe-bind", "metrics-bind"} {
		flags = append(flags, "--"+socket+"-address=127.0.0.1:0")
	}
	return append(flags, "--shutdown-delay=0s", "--tail-port="+strconv.Itoa(in.tailPort))
}

func (in *installation) start(e *harness.Env) *harness.Manager {
	e.T.Helper()
	m := e.LaunchManager(in.credentials, append(in.localFlags(), "--watch-namespace=")...)
	m.AwaitReady()
	return m
}

// expectServes shows that a manager routes, writes status, records Events and stores a host's owner for the Env's namespace.
func expectServes(e *harness.Env, m *harness.Manager) {
	e.T.Helper()
	e.Backend("web")
	host := e.Namespace + ".test"
	ingress, broken := harness.Ingress("web", host, "/", "web"), harness.Ingress("broken", host, "/broken", "absent")
	ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{host}, SecretName: "web-tls"}}
	certificate := certs.SelfSigned(host)
	e.Create(certificate.Secret("web-tls"), ingress, broken)
	m.Await("https://"+host+"/", traffic.From("web"), traffic.Trust(certificate.Pool()))
	e.AwaitAddresses(ingress, loadBalancerAddress)
	e.AwaitWarning(broken, "absent")
	e.Await("a Lease to name the host's owner", func() error {
		var leases coordinationv1.LeaseList
		require.NoError(e.T, e.Client.List(e.T.Context(), &leases, client.InNamespace(systemNamespace)))
		namesOwner := func(lease coordinationv1.Lease) bool {
			return strings.Contains(lease.Annotations["signalbox.dev/host-owners"], host+" "+e.Namespace)
		}
		return harness.Want(slices.ContainsFunc(leases.Items, namesOwner), "none of %d does", len(leases.Items))
	})
}

func TestDefaultInstallation(t *testing.T) {
	e := harness.New(t)
	in := deploy(e, "config/default")

	t.Run("binds the roles of just its suites", func(t *testing.T) {
		want := []string{systemNamespace + "/signalbox-leader-election"}
		for _, suite := range in.values("--suites") {
			want = append(want, "signalbox-"+suite)
		}
		assert.Contains(t, want, "signalbox-ingress")
		assert.ElementsMatch(t, want, in.roles)
	})
	t.Run("has a pod that the restricted level admits", func(t *testing.T) {
		pod := &corev1.Pod{ObjectMeta: signalbox, Spec: in.deployment.Spec.Template.Spec}
		assert.Equal(t, image, pod.Spec.Containers[0].Image)
		require.NoError(t, e.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
		pod.Spec.SecurityContext = nil
		assert.ErrorContains(t, e.Client.Create(t.Context(), pod, client.DryRunAll), `violates PodSecurity "restricted`)
	})
	t.Run("agrees with itself", func(t *testing.T) { checkPodTemplate(e.For(t), in) })
	t.Run("serves", func(t *testing.T) { expectServes(e.For(t), in.start(e.For(t))) })
	t.Run("runs as a process", func(t *testing.T) { checkProcess(e.For(t), in) })
}

func TestNamespacedOverlay(t *testing.T) {
	e := harness.New(t)
	e.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a"}}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-b"}})
	e.Backend("web")
	e.Create(harness.Ingress("web", "outside.test", "/", "web"))
	in := deploy(e, "config/overlays/namespaced")
	m := in.start(e)

	expectServes(e.In("team-a"), m)
	expectServes(e.In("team-b"), m)
	m.Expect("http://outside.test/", traffic.Status(http.StatusNotFound))
	asManager, err := client.New(in.credentials, client.Options{})
	require.NoError(t, err)
	assert.True(t, apierrors.IsForbidden(asManager.List(t.Context(), &corev1.SecretList{}, client.InNamespace(e.Namespace))))
}

// overlay writes a kustomization on top of config/default. $CONFIG leads to config/.
func overlay(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	config, err := filepath.Rel(dir, controlplane.RepoPath("config"))
	require.NoError(t, err)
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "$CONFIG", config)), 0o600))
	}
	return dir
}

func TestSecureMetricsComponent(t *testing.T) {
	e := harness.New(t)
	in := deploy(e, overlay(t, map[string]string{
		"kustomization.yaml": "resources: [$CONFIG/default]\ncomponents: [$CONFIG/components/secure-metrics]",
	}))
	metrics := traffic.Client{HTTPS: in.start(e).Process.Addresses().Metrics}
	reader := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "signalbox-metrics-reader"}}
	e.Get(reader)

	for token, status := range map[string]int{
		"":                          http.StatusUnauthorized,
		"not-a-token":               http.StatusUnauthorized,
		e.Credentials().BearerToken: http.StatusForbidden,
		e.Credentials(controlplane.Role{Rules: reader.Rules}).BearerToken: http.StatusOK,
	} {
		response, err := metrics.Do(t.Context(), "https://manager/metrics", traffic.Header("Authorization", "Bearer "+token))
		require.NoError(t, err)
		assert.Equal(t, status, response.Status)
		assert.Equal(t, status == http.StatusOK, strings.Contains(response.Body, "signalbox_"))
	}
}

func TestUndeployKeepsCRDsAndUsersObjects(t *testing.T) {
	e := harness.New(t)
	dir := overlay(t, map[string]string{
		"kustomization.yaml": "resources: [$CONFIG/default, crd.yaml]",
		"crd.yaml": `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`})
	deploy(e, dir)
	secret, ingress := certs.SelfSigned("web.test").Secret("default-certificate"), harness.Ingress("web", "web.test", "/", "web")
	e.In(systemNamespace).Create(secret, ingress)

	runMake(e, "undeploy", "OVERLAY="+dir)

	e.AwaitGone(&appsv1.Deployment{ObjectMeta: signalbox})
	e.AwaitGone(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "signalbox-ingress"}})
	for _, kept := range []client.Object{
		secret, ingress,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}},
		&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "widgets.example.test"}},
	} {
		e.Get(kept)
		assert.Nil(t, kept.GetDeletionTimestamp(), kept.GetName())
	}
}

func TestImageReferences(t *testing.T) {
	e := harness.New(t)
	digest := "@sha256:" + strings.Repeat("0a", 32)
	for given, want := range map[string]string{
		"localhost:5000/signalbox":        "localhost:5000/signalbox:latest",
		"signalbox:1.10":                  "signalbox:1.10",
		"example.test/signalbox" + digest: "example.test/signalbox" + digest,
		image + digest:                    image + digest,
	} {
		assert.Contains(t, runMake(e, "manifests", "IMG="+given), "image: "+want+"\n")
	}
}
