package nginx

import (
	"maps"
	"strings"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const backendSecret = Prefix + "proxy-ssl-secret"

var byBackendTLSHost = &read.Index[netv1.Ingress]{Keys: func(ingress *netv1.Ingress) []string {
	if ingress.Annotations[backendSecret] == "" {
		return nil
	}
	return hostsOf(ingress)
}}

// inheritBackendTLS gives an Ingress with no proxy-ssl-secret the proxy-ssl settings of its hosts' oldest that has one,
// as ingress-nginx does. Otherwise a backend that was verified there would not be here.
func (in Inputs) inheritBackendTLS(d *draft.Draft) {
	protocol := strings.ToUpper(strings.TrimSpace(d.Annotations[Prefix+"backend-protocol"]))
	lacksSecret := protocol == "HTTPS" && d.Annotations[backendSecret] == ""
	if d.Policy.Dialect != routing.Nginx || !lacksSecret || in.clusterOf(routing.Nginx).OwnBackendTLS {
		return
	}
	var oldest *netv1.Ingress
	for _, host := range d.Hosts {
		others, _ := in.Ingresses.Find(byBackendTLSHost, "", host) // Without Ingresses nothing is translated.
		for _, other := range others {
			isOlder := oldest == nil || compareAge(other, oldest) < 0
			if isOlder && in.governs(other, host, d.Namespace) {
				oldest = other
			}
		}
	}
	if oldest == nil {
		return
	}
	d.Annotations = maps.Clone(d.Annotations)
	for key, text := range oldest.Annotations {
		if strings.HasPrefix(key, Prefix+"proxy-ssl-") {
			d.Annotations[key] = text
		}
	}
	if secret := strings.TrimSpace(d.Annotations[backendSecret]); !strings.Contains(secret, "/") {
		d.Annotations[backendSecret] = oldest.Namespace + "/" + secret
	}
	d.Config.Findings.Add(report.Notef(reason.IgnoredAnnotation, annotation.Field("backend-protocol"), "the proxy-ssl annotations of %s apply to its whole host, as in ingress-nginx", objectOf(oldest).ID))
}
