package nginx_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/offline"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// FuzzAnnotation holds that nothing crashes translation, and that a refused annotation always closes its route.
func FuzzAnnotation(f *testing.F) {
	for name := range annotation.Names {
		for _, value := range []string{annotation.Lookup(name).Default, "", "true", "9999999999999999999g", "https://$host/${1}?$", "\r\nX: y"} {
			f.Add(name, value, "/a(b)?")
		}
	}
	for _, path := range []string{"", "/", "/docs(v1", "/a)|(b", "/é*", "/%zz", "/(?<=x)", `/\`, "/\xff+"} {
		f.Add("use-regex", "true", path)
	}
	m, err := offline.Open("--suites=ingress", "--ingress-class=nginx", "--enable-ssl-passthrough")
	require.NoError(f, err)
	m.Offer(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})

	f.Fuzz(func(t *testing.T, name, value, path string) {
		ingress := harness.Ingress("app", "app.test", path, "web")
		ingress.Spec.IngressClassName, ingress.Annotations = new("nginx"), map[string]string{nginx.Prefix + name: value}
		ingress.Spec.Rules[0].HTTP.Paths[0].PathType = new(netv1.PathTypeImplementationSpecific)
		m.Offer(ingress)
		m.Settle()

		var routes []routing.Route
		for owner, config := range m.Configs() {
			if owner.Kind == "Ingress" {
				routes = config.Routes
			}
		}
		require.NotEmpty(t, routes, "translation failed: %s", suite.ReasonInternalError)
		for _, finding := range m.Findings(report.ID{Group: netv1.GroupName, Kind: "Ingress", Name: "app"}) {
			if finding.Severity == report.Refusal && finding.Field == report.AnnotationField(nginx.Prefix+name) {
				require.NotEmpty(t, routes[0].Closed, "%s", finding)
			}
		}
	})
}
