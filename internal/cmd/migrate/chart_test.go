package migrate

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

func decode(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// with returns a YAML document, as JSON, with a value at a dotted path. A step of 0 is a list's first item.
func with(t *testing.T, text, path string, value any) string {
	root := decode(t, text)
	fields, keys := root, strings.Split(path, ".")
	for i := 0; i < len(keys)-1; i++ {
		switch next := fields[keys[i]].(type) {
		case map[string]any:
			fields = next
		case []any:
			fields, i = next[0].(map[string]any), i+1
		default:
			created := map[string]any{}
			fields[keys[i]], fields = created, created
		}
	}
	fields[keys[len(keys)-1]] = value
	encoded, err := json.Marshal(root)
	require.NoError(t, err)
	return string(encoded)
}

// switchesOn turns on all that makes other values count.
const switchesOn = `
controller:
  replicaCount: 2
  ingressClass: legacy
  hostPort: {enabled: true}
  service: {internal: {enabled: true, annotations: {a.test/internal: "true"}}}
tcp: {5432: "db/postgres:5432"}
udp: {53: "dns/server:53"}
`

// switchesOf are the further switches that some groups of values need.
var switchesOf = map[string]string{
	"controller.autoscaling":            "controller.autoscaling.enabled",
	"controller.keda.":                  "controller.keda.enabled",
	"controller.metrics.prometheusRule": "controller.metrics.prometheusRule.enabled",
	"controller.metrics.service.":       "controller.metrics.enabled",
	"controller.metrics.serviceMonitor": "controller.metrics.serviceMonitor.enabled",
	"controller.scope.namespace":        "controller.scope.enabled",
	"defaultBackend.":                   "defaultBackend.enabled",
	"namespaceOverride":                 "controller.scope.enabled",
}

func TestEveryValueOfTheChartIsCarriedOverOrNamed(t *testing.T) {
	list, err := os.ReadFile("testdata/chart-values.yaml")
	require.NoError(t, err)
	samples := decode(t, string(list))
	require.Greater(t, len(samples), 300)
	for path, sample := range samples {
		base := switchesOn
		for prefix, needed := range switchesOf {
			if strings.HasPrefix(path, prefix) && path != needed && path != "controller.scope.namespaceSelector" {
				base = with(t, base, needed, true)
			}
		}
		before, after := fromValues(t, base), fromValues(t, with(t, base, path, sample))
		assert.NotContains(t, after, unknownAdvice, path)
		if before == after {
			group := path[:max(strings.LastIndex(path, "."), 0)]
			for group != "" && !strings.Contains(after, "- "+group+" is not carried over: ") {
				group = group[:max(strings.LastIndex(group, "."), 0)]
			}
			assert.NotEmpty(t, group, "%s changes nothing, and is not named", path)
		}
	}
	assert.Contains(t, fromValues(t, "controller: {replicaCuont: 3}"), "controller.replicaCuont is not carried over: "+unknownAdvice)
}

const (
	plainWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  template:
    metadata: {labels: {app: nginx}}
    spec:
      containers: [{args: [/nginx-ingress-controller]}]`
	plainService = `
apiVersion: v1
kind: Service
metadata: {name: controller}
spec: {type: LoadBalancer, selector: {app: nginx}, ports: [{port: 80}]}`
)

// sampleOf returns a value of a type that is not empty, as JSON has it.
func sampleOf(of reflect.Type, depth int) any {
	switch {
	case of.Name() == "Quantity" || of.Name() == "IntOrString":
		return 7
	case of.Kind() == reflect.Pointer:
		return sampleOf(of.Elem(), depth)
	case of.Kind() == reflect.Slice:
		return []any{sampleOf(of.Elem(), depth)}
	case of.Kind() == reflect.Map:
		return map[string]any{"cpu": sampleOf(of.Elem(), depth)}
	case of.Kind() == reflect.Struct:
		fields := map[string]any{}
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && depth < 3 && !strings.Contains(field.Type.String(), "Time") {
				fields[name] = sampleOf(field.Type, depth+1)
			}
		}
		return fields
	case of.Kind() == reflect.Bool:
		return true
	case of.Kind() == reflect.String:
		return "sample"
	default:
		return 77
	}
}

// The fields come from the API's types, so a new one fails this test.
func TestEveryFieldOfTheWorkloadAndServiceIsCarriedOverOrNamed(t *testing.T) {
	daemonSet := strings.Replace(plainWorkload, "Deployment", "DaemonSet", 1)
	// These hold others that are tried, or take values of their own.
	samples := map[string]any{
		"spec.template":                                nil,
		"spec.template.spec":                           nil,
		"spec.template.spec.containers":                []any{map[string]any{"args": []any{"/nginx-ingress-controller"}}, map[string]any{"name": "sidecar"}},
		"spec.template.metadata":                       map[string]any{"labels": map[string]any{"app": "nginx"}, "annotations": map[string]any{"a": "b"}},
		"spec.template.spec.containers.0.args":         []any{"/nginx-ingress-controller", "--enable-ssl-passthrough"},
		"spec.template.spec.containers.0.command":      []any{"/nginx-ingress-controller", "--disable-catch-all", "--v"},
		"spec.template.spec.containers.0.volumeMounts": []any{map[string]any{"mountPath": "/etc/nginx/template"}},
		"spec.allocateLoadBalancerNodePorts":           false,
	}
	for _, group := range []struct {
		of            reflect.Type
		path          string
		object, other string
	}{
		{of: reflect.TypeFor[appsv1.DeploymentSpec](), path: "spec", object: plainWorkload, other: plainService},
		{of: reflect.TypeFor[appsv1.DaemonSetSpec](), path: "spec", object: daemonSet, other: plainService},
		{of: reflect.TypeFor[corev1.PodTemplateSpec](), path: "spec.template", object: plainWorkload, other: plainService},
		{of: reflect.TypeFor[corev1.PodSpec](), path: "spec.template.spec", object: plainWorkload, other: plainService},
		{of: reflect.TypeFor[corev1.Container](), path: "spec.template.spec.containers.0", object: plainWorkload, other: plainService},
		{of: reflect.TypeFor[corev1.ServiceSpec](), path: "spec", object: plainService, other: plainWorkload},
	} {
		before := fromObjects(t, group.other+"\n---"+group.object)
		for field := range group.of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			path := group.path + "." + name
			sample, given := samples[path]
			if !given {
				sample = sampleOf(field.Type, 0)
			}
			if sample == nil {
				continue
			}
			after := fromObjects(t, group.other+"\n---\n"+with(t, group.object, path, sample))
			assert.NotEqual(t, before, after, "%s changes nothing, and is not named", path)
			assert.NotContains(t, after, unknownAdvice, path)
		}
	}
}

func TestTheChartsDefaultsAreKnown(t *testing.T) {
	text, err := os.ReadFile(controlplane.RepoPath("config/chart/values.yaml"))
	require.NoError(t, err)
	chart := document(decode(t, string(text)))
	assert.EqualValues(t, chartDelaySeconds, chart.get("shutdown.delaySeconds"))
	assert.EqualValues(t, chartTimeoutSeconds, chart.get("shutdown.timeoutSeconds"))
	assert.EqualValues(t, chartMinReadySeconds, chart.get("minReadySeconds"))
	assert.Equal(t, chartMemoryRequest, chart.get("resources.requests.memory"))
	assert.Equal(t, chartMemoryLimit, chart.get("resources.limits.memory"))
}
