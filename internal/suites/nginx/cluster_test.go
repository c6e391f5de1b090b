package nginx_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/modeltext"
	"github.com/signalbox-dev/signalbox/internal/test/offline"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// cluster is the real rows with no API server. It has one Ingress, and the objects that the cases name.
type cluster struct {
	*manager.Offline
	t       *testing.T
	version int
}

func newCluster(t *testing.T) *cluster {
	m, err := offline.Open("--suites=ingress", "--ingress-class=nginx", "--enable-ssl-passthrough", "--configmap=shop/controller")
	require.NoError(t, err)
	c := &cluster{Offline: m, t: t}
	for _, name := range []string{"web", "errors"} {
		c.put(name, &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.96.0.1", Ports: []corev1.ServicePort{{Port: 80}}}})
	}
	c.put("headers", &corev1.ConfigMap{Data: map[string]string{"X-Team": "shop"}})
	c.put("passwords", &corev1.Secret{Data: map[string][]byte{"auth": []byte("ann:{PLAIN}a\nann:shop:0123456789abcdef0123456789abcdef\n")}})
	c.put("users", &corev1.Secret{Data: map[string][]byte{"bob": []byte("{PLAIN}b")}})
	authority := certs.NewCA("shop").Secret("ca").Data[corev1.TLSCertKey]
	c.put("ca", &corev1.Secret{Data: map[string][]byte{"ca.crt": authority}})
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

// outcome is what the Ingress and the ConfigMap translate to.
type outcome struct {
	model []string
	// faults are the findings, other than notes.
	faults []string
}

func newIngress(path string, annotations map[string]string) *netv1.Ingress {
	ingress := harness.Ingress("", "app.test", path, "web")
	ingress.ObjectMeta = metav1.ObjectMeta{Annotations: map[string]string{}}
	ingress.Spec.IngressClassName = new("nginx")
	ingress.Spec.Rules[0].HTTP.Paths[0].PathType = new(netv1.PathTypeImplementationSpecific)
	for name, value := range annotations {
		ingress.Annotations[nginx.Prefix+name] = value
	}
	return ingress
}

func (c *cluster) translate(given manifests) outcome {
	neighbour := newIngress("/neighbour", given.Neighbour)
	if given.Neighbour == nil {
		neighbour.Spec.IngressClassName = new("not-served")
	}
	c.put("neighbour", neighbour)
	c.put("app", newIngress(given.path(), given.Annotations))
	c.put("controller", &corev1.ConfigMap{Data: given.Keys})
	c.Settle()

	var got outcome
	for owner, config := range c.Configs() {
		if owner.Name == "neighbour" {
			continue
		}
		got.model = append(got.model, modelLines(owner, *config)...)
		for _, finding := range config.Findings {
			if finding.Severity == report.Warning || finding.Severity == report.Refusal {
				got.faults = append(got.faults, fmt.Sprint(finding))
			}
		}
	}
	slices.Sort(got.model)
	return got
}

// modelLines leaves out what only repeats the input or another route, so that a change in it is a real effect.
func modelLines(owner *report.Object, config routing.Config) []string {
	config.Findings = nil
	if config.Server != nil {
		server := *config.Server
		server.Source = nil
		config.Server = &server
	}
	config.Routes = slices.DeleteFunc(slices.Clone(config.Routes), func(route routing.Route) bool { return route.Implicit && route.Fallback })
	if owner.Kind == "Ingress" {
		return modeltext.Lines("Ingress", config)
	}
	return modeltext.Lines("Cluster", config)
}
