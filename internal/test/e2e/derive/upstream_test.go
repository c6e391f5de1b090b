//go:build upstream

package derive_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	appconfig "github.com/signalbox-dev/signalbox/pkg/apis/appconfig/v1alpha1"
)

func upstream(path string) string { return filepath.Join(os.Getenv("UPSTREAM_DATA"), path) }

func applyUpstream(e *harness.Env, path string) []*unstructured.Unstructured {
	objects, err := controlplane.Read(upstream(path))
	require.NoError(e.T, err)
	for _, object := range objects {
		if name := object.GetNamespace(); name != "" {
			require.NoError(e.T, client.IgnoreAlreadyExists(e.Client.Create(e.T.Context(), &corev1.Namespace{ObjectMeta: named(name)})))
		}
	}
	require.NoError(e.T, e.ControlPlane.Apply(e.T.Context(), e.Namespace, objects...))
	return objects
}

func typed[T any](t *testing.T, object *unstructured.Unstructured) *T {
	var value T
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &value))
	return &value
}

func TestUpstreamAppRouting(t *testing.T) {
	e := harness.NewIsolated(t, controlplane.Options{CRDs: []string{upstream("app-routing/secretproviderclass-crd.yaml"), upstream("app-routing/ingressbackend-crd.yaml")}})
	applyUpstream(e, "app-routing/examples/services.yaml")
	m := e.StartManager(routingSuite, tenant, "--watch-namespace=", "--azure-identity=example-identity", "--osm-proxy-service=app-routing-system/nginx",
		"--placeholder-image=example.com/oss/kubernetes/pause:3.10", "--placeholder-priority-class=system-cluster-critical", "--placeholder-tolerations=CriticalAddonsOnly",
		"--placeholder-preferred-nodes=kubernetes.azure.com/mode=system",
		"--placeholder-nodes=kubernetes.azure.com/cluster,type notin (virtual-kubelet),kubernetes.io/os=linux,kubernetes.azure.com/hostedvm notin (true)")
	wanted, err := controlplane.Read(upstream("app-routing/examples/upstream-derived.yaml"))
	require.NoError(t, err)
	require.Len(t, wanted, 4)

	for _, want := range wanted {
		got := want.DeepCopy()
		e.AwaitObject(got, exists)
		for key, value := range want.GetLabels() {
			assert.Equal(t, value, got.GetLabels()[key])
		}
		switch want.GetKind() {
		case "Ingress":
			ingress := typed[netv1.Ingress](t, want)
			ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port.Number = 80
			delete(ingress.Annotations, nginx+"configuration-snippet")
			ingress.Annotations[nginx+"proxy-ssl-name"] = "shop-runner.demo.cluster.local"
			assert.Equal(t, ingress.Spec, typed[netv1.Ingress](t, got).Spec)
			assert.Subset(t, got.GetAnnotations(), ingress.Annotations)
		case "Deployment":
			// A dry run fills in the same defaults.
			theirs, ours := typed[appsv1.Deployment](t, want), typed[appsv1.Deployment](t, got)
			theirs.Name = "dry-run"
			require.NoError(t, e.Client.Create(t.Context(), theirs, client.DryRunAll))
			theirs.Spec.Template.Annotations[azure+"purpose"] = ours.Spec.Template.Annotations[azure+"purpose"]
			term := func(d *appsv1.Deployment) *corev1.NodeSelectorTerm {
				return &d.Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
			}
			assert.ElementsMatch(t, term(theirs).MatchExpressions, term(ours).MatchExpressions)
			*term(theirs) = *term(ours)
			assert.Equal(t, theirs.Spec, ours.Spec)
		default:
			assert.Equal(t, want.Object["spec"], got.Object["spec"], want.GetKind())
		}
	}
	demo := e.In("demo")
	assert.NotContains(t, awaitIngress(demo, "blog").Annotations, meshKey)
	demo.AwaitObject(&appsv1.Deployment{ObjectMeta: named("keyvault-blog")}, exists)
	absent(demo, &netv1.Ingress{ObjectMeta: named("host-only")})
	idle(e, m)
}

func TestUpstreamAppConfigs(t *testing.T) {
	for name, crd := range map[string]string{"their CRD": upstream("appconfig/crd-v1.yaml"), "our CRD": controlplane.RepoPath("config/crd/appconfigmgr.cft.dev")} {
		t.Run(name, func(t *testing.T) { appConfigsConverge(t, crd) })
	}
}

func appConfigsConverge(t *testing.T, crd string) {
	e := harness.NewIsolated(t, controlplane.Options{CRDs: []string{crd}})
	objects := applyUpstream(e, "appconfig/examples")
	m := e.StartManager(policySuite, "--watch-namespace=")
	checked := 0
	for _, object := range objects {
		if object.GetKind() != "AppEnvConfigTemplateV2" {
			continue
		}
		config, there := typed[appconfig.AppEnvConfigTemplateV2](t, object), e.In(object.GetNamespace())
		if config.Namespace == "uc-allowed-services-istio" {
			there.AwaitWarning(config, "NotEnforced")
			absent(there, policyOf(config.Name, config.Spec.Services[0].Name))
			continue
		}
		for _, s := range config.Spec.Services {
			if len(s.AllowedClients) == 0 {
				absent(there, policyOf(config.Name, s.Name))
				continue
			}
			there.AwaitObject(policyOf(config.Name, s.Name), exists)
			target := app(config.Namespace, s.DeploymentApp)
			assert.False(t, reaches(e, app(config.Namespace, "stranger"), target, tcp, s.DeploymentPort))
			for _, allowed := range s.AllowedClients {
				from := app(config.Namespace, allowed.Name)
				if namespace, name, ok := strings.Cut(allowed.Name, "/"); ok {
					from = app(namespace, name)
				}
				assert.True(t, reaches(e, from, target, tcp, s.DeploymentPort), "%s to %s", allowed.Name, s.Name)
				checked++
			}
		}
	}
	assert.Greater(t, checked, 10)
	e.Get(&netv1.NetworkPolicy{ObjectMeta: named("default-deny-all")})
	idle(e, m)
}
