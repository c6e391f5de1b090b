package deploy

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// needs is what the docs say that a component must have before it.
var needs = map[string][]string{
	"gateway-services": {"controllers"}, "app-routing": {"controllers"}, "network-policy": {"controllers"}, "alb": {"controllers"},
	"netbird": {"controllers", "cert-manager"}, "ingress-webhook": {"cert-manager"}, "alb-readiness-gates": {"controllers", "cert-manager", "alb"},
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// documented returns each combination as a base and its components.
func documented(t *testing.T) map[string][]string {
	page, err := os.ReadFile(controlplane.RepoPath("docs/reference/deploy.md"))
	require.NoError(t, err)
	table := submatches(`(?s)\| Component \| Adds \|(.*?)\n\n`, string(page))[0]
	order := submatches("`([a-z-]+)`", strings.Join(submatches(`(?m)^\|([^|]*)\|`, table), ""))
	folders, err := os.ReadDir(controlplane.RepoPath("config/components"))
	require.NoError(t, err)
	for _, folder := range folders {
		require.Contains(t, order, folder.Name(), "docs/reference/deploy.md lacks a component")
	}

	all := map[string][]string{}
	add := func(combination ...string) { all[strings.Join(combination, ",")] = combination }
	add(append([]string{"manager"}, order...)...)
	// The order in which a reader of deploy.md and then of a suite's page would list them.
	add("default", "secure-metrics", "network-policy")
	for i, first := range order {
		for _, second := range order[i:] {
			wanted := slices.Concat([]string{first, second}, needs[first], needs[second])
			add(append([]string{"manager"}, slices.DeleteFunc(slices.Clone(order), func(name string) bool { return !slices.Contains(wanted, name) })...)...)
		}
	}
	pages, err := filepath.Glob(controlplane.RepoPath("docs/reference/*.md"))
	require.NoError(t, err)
	for _, name := range pages {
		page, err := os.ReadFile(name)
		require.NoError(t, err)
		for _, example := range submatches("(?s)```yaml\n(.*?)```", string(page)) {
			if components := submatches(`\.\./components/([a-z-]+)`, example); strings.Contains(example, "../manager") {
				add(append([]string{"manager"}, components...)...)
			} else if components != nil {
				add(append([]string{"default"}, components...)...)
			}
		}
	}
	return all
}

// rendered is the documents of a kustomization.
type rendered [][]byte

func render(e *harness.Env, base string, components ...string) rendered {
	e.T.Helper()
	text := "resources: [$CONFIG/" + base + "]\ncomponents:\n"
	for _, name := range components {
		text += "- $CONFIG/components/" + name + "\n"
	}
	cmd := exec.CommandContext(e.T.Context(), filepath.Join(e.ControlPlane.Assets, "kubectl"), "kustomize", overlay(e.T, map[string]string{"kustomization.yaml": text}))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(e.T, err, stderr.String())
	return bytes.Split(out, []byte("\n---\n"))
}

func ofKind[T any](t *testing.T, all rendered, kind string) (objects []*T) {
	t.Helper()
	for _, document := range all {
		if bytes.Contains(document, []byte("\nkind: "+kind+"\n")) {
			objects = append(objects, new(T))
			require.NoError(t, yaml.UnmarshalStrict(document, objects[len(objects)-1]))
		}
	}
	return objects
}

func TestEveryDocumentedCombinationRenders(t *testing.T) {
	e, all := harness.New(t), documented(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects := render(e.For(t), all[name][0], all[name][1:]...)
			deployments := ofKind[appsv1.Deployment](t, objects, "Deployment")
			require.NotEmpty(t, deployments)
			for _, deployment := range deployments {
				checkPods(t, objects, deployment)
				assert.Equal(t, slices.Contains(all[name], "secure-metrics"), securesMetrics(t, objects, deployment), deployment.Name)
			}
		})
	}
}

func checkPods(t *testing.T, objects rendered, deployment *appsv1.Deployment) {
	pod, name := deployment.Spec.Template, deployment.Name
	manager := pod.Spec.Containers[0]
	require.Equal(t, "manager", manager.Name, name)
	assert.False(t, manager.Resources.Limits.Memory().IsZero(), "%s has no memory limit", name)
	assert.Contains(t, fmt.Sprint(manager.Args), "--shutdown-delay=", name)
	assert.Equal(t, ofKind[schedulingv1.PriorityClass](t, objects, "PriorityClass")[0].Name, pod.Spec.PriorityClassName, name)
	assert.True(t, slices.ContainsFunc(ofKind[policyv1.PodDisruptionBudget](t, objects, "PodDisruptionBudget"), func(budget *policyv1.PodDisruptionBudget) bool {
		return maps.Equal(budget.Spec.Selector.MatchLabels, deployment.Spec.Selector.MatchLabels)
	}), "%s has no disruption budget", name)

	servedBy := map[string]string{}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			assert.Empty(t, servedBy[port.Name], "%s has two ports named %s", name, port.Name)
			servedBy[port.Name] = container.Name
		}
		for _, mount := range container.VolumeMounts {
			assert.True(t, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }), "%s lacks the volume %s", name, mount.Name)
		}
	}
	if slices.Contains(manager.Args, "--dataplane=kong") {
		assert.Equal(t, []string{"kong", "kong"}, []string{servedBy["http"], servedBy["https"]})
	}
	for _, service := range ofKind[corev1.Service](t, objects, "Service") {
		for _, port := range service.Spec.Ports {
			if labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
				assert.Contains(t, servedBy, port.TargetPort.StrVal, "the Service %s finds no port in %s", service.Name, name)
			}
		}
	}
}

func securesMetrics(t *testing.T, objects rendered, deployment *appsv1.Deployment) bool {
	manager := deployment.Spec.Template.Spec.Containers[0]
	for _, variable := range manager.Env {
		for _, settings := range ofKind[corev1.ConfigMap](t, objects, "ConfigMap") {
			if variable.Name == "SIGNALBOX_METRICS_SECURE" && variable.ValueFrom.ConfigMapKeyRef.Name == settings.Name {
				return settings.Data[variable.ValueFrom.ConfigMapKeyRef.Key] == "true"
			}
		}
	}
	return slices.Contains(manager.Args, "--metrics-secure")
}

func TestAPodWebhookThatIsDownBlocksOnlyThePodsThatNeedIt(t *testing.T) {
	e := harness.New(t)
	down := httptest.NewTLSServer(http.NotFoundHandler())
	defer down.Close()
	webhooks := ofKind[admissionv1.MutatingWebhookConfiguration](t, render(e, "default", "cert-manager", "netbird"), "MutatingWebhookConfiguration")[0]
	for i := range webhooks.Webhooks {
		webhooks.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: &down.URL}
	}
	require.NoError(t, e.Client.Create(t.Context(), webhooks))
	defer func() { require.NoError(t, e.Client.Delete(t.Context(), webhooks)) }()
	labelled := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.NewNamespace()}}
	e.Update(labelled, func() { labelled.Labels["signalbox.dev/netbird-sidecars"] = "required" })

	create := func(meta metav1.ObjectMeta) error {
		meta.Name = "pod"
		return e.Client.Create(t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}, client.DryRunAll)
	}
	asks := map[string]string{"netbird.io/setup-key": "key"}
	for _, meta := range []metav1.ObjectMeta{{Namespace: e.Namespace, Annotations: asks}, {Namespace: labelled.Name}} {
		e.Await("a refusal", func() error {
			err := create(meta)
			return harness.Want(strings.Contains(fmt.Sprint(err), "failed calling webhook"), "got %v", err)
		})
	}
	for _, meta := range []metav1.ObjectMeta{
		{Namespace: e.Namespace}, {Namespace: e.Namespace, Annotations: map[string]string{"other": ""}}, {Namespace: "kube-system", Annotations: asks},
		{Namespace: labelled.Name, Labels: map[string]string{"app.kubernetes.io/name": "signalbox"}},
	} {
		assert.NoError(t, create(meta), meta)
	}
}

func TestTheCloudComponentsSetUpWhatTheirSuitesNeed(t *testing.T) {
	objects := render(harness.New(t), "default", "cert-manager", "app-routing", "alb", "netbird")
	namespaces := map[string]map[string]string{}
	for _, namespace := range ofKind[corev1.Namespace](t, objects, "Namespace") {
		namespaces[namespace.Name] = namespace.Labels
	}
	assert.Subset(t, namespaces[systemNamespace], map[string]string{"openservicemesh.io/monitored-by": "osm", "pod-security.kubernetes.io/enforce": "restricted"})
	deployments := ofKind[appsv1.Deployment](t, objects, "Deployment")
	in := &installation{flags: deployments[1].Spec.Template.Spec.Containers[0].Args}
	assert.Equal(t, "privileged", namespaces[in.values("--netbird-router-namespace")[0]]["pod-security.kubernetes.io/enforce"])
	assert.True(t, slices.ContainsFunc(deployments[1].Spec.Template.Spec.Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.MountPath == filepath.Dir(in.values("--netbird-api-key-file")[0]) && mount.SubPath == ""
	}), "the key is not mounted so that it follows its Secret")
}
