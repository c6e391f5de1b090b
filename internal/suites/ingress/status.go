package ingress

import (
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
)

// StatusInputs is what an Ingress's status reads.
type StatusInputs struct {
	Class   class.Inputs
	Publish publish.Inputs
}

// Status gives the proxy's addresses, once the Ingress is served.
func Status(ingress *netv1.Ingress, outcome mirror.Outcome[*routing.Config], in StatusInputs) (status netv1.IngressStatus, write bool) {
	if !outcome.Served {
		return status, false
	}
	// Most installations have neither setting, and are spared the reads.
	settings := in.Class.Settings
	if len(settings.SideBySide) > 0 || settings.Namespaces != nil {
		own := in.Class.OfIngress(ingress)
		if own.SideBySide || own.Undecided {
			return status, false
		}
	}
	for _, address := range in.Publish.Addresses() {
		status.LoadBalancer.Ingress = append(status.LoadBalancer.Ingress, netv1.IngressLoadBalancerIngress{IP: address.IP, Hostname: address.Hostname})
	}
	return status, len(status.LoadBalancer.Ingress) > 0
}
