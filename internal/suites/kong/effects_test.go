package kong_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/modeltext"
	"github.com/signalbox-dev/signalbox/internal/test/offline"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
)

// cluster is the real rows with no API server. It has the objects that the cases name.
type cluster struct {
	*manager.Offline
	t       *testing.T
	version int
}

func newCluster(t *testing.T) *cluster {
	m, err := offline.Open("--suites=ingress,kong", "--ingress-class=kong", "--kong-tcp-ports=9000,9001", "--kong-tls-ports=9443", "--kong-udp-ports=9053")
	require.NoError(t, err)
	c := &cluster{Offline: m, t: t}
	pair := certs.NewCA("shop").Secret("ca")
	c.put("client", pair)
	authority := pair.Data[corev1.TLSCertKey]
	c.put("ca", &corev1.Secret{Data: map[string][]byte{"ca.crt": authority}})
	c.put("ca", &corev1.ConfigMap{Data: map[string]string{"ca.crt": string(authority)}})
	c.put("key", &corev1.Secret{Data: map[string][]byte{"kongCredType": []byte("key-auth"), "key": []byte("k")}})
	c.putYAML("guard", &kongv1.KongPlugin{}, "plugin: key-auth")
	c.putYAML("older", &kongv1.KongIngress{}, "{route: {methods: [PUT], strip_path: true}, proxy: {retries: 1}, upstream: {algorithm: latency}}")
	c.putYAML("hashed", &kongv1beta1.KongUpstreamPolicy{}, "spec: {algorithm: consistent-hashing, hashOn: {header: X-User}}")
	c.put("web", newService(nil))
	return c
}

func (c *cluster) put(name string, object client.Object) {
	c.version++
	object.SetNamespace("shop")
	object.SetName(name)
	object.SetResourceVersion(strconv.Itoa(c.version))
	object.SetGeneration(int64(c.version))
	require.True(c.t, c.Offer(object))
}

func (c *cluster) putYAML(name string, object client.Object, manifest string) {
	require.NoError(c.t, yaml.UnmarshalStrict([]byte(manifest), object))
	c.put(name, object)
}

// modelOf gives the lines of the translation of the object with that name, findings included.
func (c *cluster) modelOf(name string) (lines []string) {
	c.Settle()
	for owner, config := range c.Configs() {
		if owner.Name != name {
			continue
		}
		model := *config
		model.Findings = nil
		lines = modeltext.Lines(owner.Kind, model)
		for _, finding := range config.Findings {
			lines = append(lines, fmt.Sprint("finding: ", finding))
		}
	}
	require.NotEmpty(c.t, lines, name)
	return lines
}

// annotations are given without their prefix.
type annotations map[string]string

func (a annotations) with(name, value string) annotations {
	changed := annotations{name: value}
	maps.Copy(changed, a)
	return changed
}

func (a annotations) prefixed() map[string]string {
	all := map[string]string{}
	for name, value := range a {
		all["konghq.com/"+name] = value
	}
	return all
}

func newService(with annotations) *corev1.Service {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}, {Port: 53, Protocol: corev1.ProtocolUDP}}}}
	service.Annotations = with.prefixed()
	return service
}

// annotated are the annotations of an Ingress and of its Service.
type annotated struct{ Ingress, Service annotations }

func (c *cluster) translate(given annotated) []string {
	ingress := harness.Ingress("", "app.test", "/~/app", "web")
	ingress.Annotations = given.Ingress.prefixed()
	ingress.Spec.IngressClassName = new("kong")
	ingress.Spec.Rules[0].HTTP.Paths[0].PathType = new(netv1.PathTypeImplementationSpecific)
	c.put("app", ingress)
	c.put("web", newService(given.Service))
	return c.modelOf("app")
}

// group is an entry of testdata/annotations.yaml. Each of its annotations is one case, and is added alone to Given.
type group struct {
	Given            annotated
	Ingress, Service annotations
}

func TestEveryAnnotationHasItsEffect(t *testing.T) {
	text, err := os.ReadFile("testdata/annotations.yaml")
	require.NoError(t, err)
	var groups []group
	require.NoError(t, yaml.UnmarshalStrict(text, &groups))

	c := newCluster(t)
	var got strings.Builder
	record := func(title string, before, after annotated) {
		changes := modeltext.Changes(c.translate(before), c.translate(after))
		assert.NotEmpty(t, changes, "%s has no effect", title)
		fmt.Fprintf(&got, "%s\n  %s\n", title, strings.Join(changes, "\n  "))
	}
	for _, g := range groups {
		for _, name := range slices.Sorted(maps.Keys(g.Ingress)) {
			after := annotated{Ingress: g.Given.Ingress.with(name, g.Ingress[name]), Service: g.Given.Service}
			record("Ingress "+name+": "+g.Ingress[name], g.Given, after)
		}
		for _, name := range slices.Sorted(maps.Keys(g.Service)) {
			after := annotated{Ingress: g.Given.Ingress, Service: g.Given.Service.with(name, g.Service[name])}
			record("Service "+name+": "+g.Service[name], g.Given, after)
		}
	}
	modeltext.AssertGolden(t, "testdata/annotations.golden", got.String())

	for kind, names := range map[string][]string{"Ingress": kong.RouteAnnotations, "Service": kong.ServiceAnnotations} {
		for _, name := range names {
			title := kind + " " + name + ":"
			if strings.HasSuffix(name, ".") {
				title = kind + " " + name // The user's own word follows.
			}
			assert.True(t, strings.Contains(got.String(), title), "give %q a case in testdata", title)
		}
	}
}

func TestKindsTranslateToTheModel(t *testing.T) {
	c := newCluster(t)
	c.putYAML("limit", &kongv1.KongPlugin{}, "{plugin: rate-limiting, config: {minute: 5}}")
	c.putYAML("staff", &kongv1beta1.KongConsumerGroup{}, "metadata: {annotations: {kubernetes.io/ingress.class: kong, konghq.com/plugins: limit}}")
	var got strings.Builder
	for _, tc := range []struct {
		name     string
		object   client.Object
		manifest string
	}{
		{name: "tcp", object: &kongv1beta1.TCPIngress{}, manifest: "spec: {rules: [{port: 9000, backend: {serviceName: web, servicePort: 80}}]}"},
		{
			name:     "tls",
			object:   &kongv1beta1.TCPIngress{},
			manifest: "spec: {tls: [{hosts: [db.test], secretName: client}], rules: [{host: db.test, port: 9443, backend: {serviceName: web, servicePort: 80}}]}",
		},
		{name: "no-service", object: &kongv1beta1.TCPIngress{}, manifest: "spec: {rules: [{port: 9001, backend: {serviceName: absent, servicePort: 80}}]}"},
		{name: "udp", object: &kongv1beta1.UDPIngress{}, manifest: "spec: {rules: [{port: 9053, backend: {serviceName: web, servicePort: 53}}]}"},
		{name: "ann", object: &kongv1.KongConsumer{}, manifest: "{username: ann, custom_id: '7', credentials: [key], consumerGroups: [staff]}"},
		{name: "no-secret", object: &kongv1.KongConsumer{}, manifest: "{username: bob, credentials: [absent]}"},
	} {
		tc.object.SetAnnotations(map[string]string{"kubernetes.io/ingress.class": "kong"})
		c.putYAML(tc.name, tc.object, tc.manifest)
		fmt.Fprintf(&got, "%s: %s\n  %s\n", tc.name, tc.manifest, strings.Join(c.modelOf(tc.name), "\n  "))
	}
	modeltext.AssertGolden(t, "testdata/kinds.golden", got.String())
}
