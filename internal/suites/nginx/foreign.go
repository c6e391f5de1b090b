package nginx

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// ForeignSecrets lists, as namespace/name, the Secrets of other namespaces that an Ingress's annotations name.
func ForeignSecrets(ingress *netv1.Ingress) (names []string) {
	namespace := cmp.Or(ingress.Namespace, corev1.NamespaceDefault)
	for _, key := range []string{"auth-secret", "auth-tls-secret", "proxy-ssl-secret"} {
		name, err := parse.NamespacedName(strings.TrimSpace(ingress.Annotations[Prefix+key]), namespace)
		if err == nil && name.Namespace != namespace {
			names = append(names, name.String())
		}
	}
	return names
}
