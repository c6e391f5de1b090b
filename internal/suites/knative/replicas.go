package knative

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/networking/pkg/apis/networking/v1alpha1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ProbeInputs is what finding the replicas reads.
type ProbeInputs struct {
	Settings  Settings
	Publish   publish.Settings
	Prober    *Prober
	Services  read.Reader[corev1.Service]
	Endpoints backend.Inputs
}

// Probe asks each ready replica that has not answered yet whether it serves the Ingress.
// Where no Service lists the replicas, this one is all that is known, and nothing is asked.
func Probe(_ *v1alpha1.Ingress, outcome mirror.Outcome[*Result], in ProbeInputs) {
	result := outcome.Result
	findings := report.Findings(outcome.Findings)
	// A replica that turns ready later has applied everything by then.
	if findings.Refused() || result.progress.isDone() {
		return
	}
	var targets []target
	for _, p := range result.probes {
		service := in.Publish.Service
		port := int32(80)
		if p.scope == routing.ClusterLocal {
			service = in.Settings.ClusterLocalService
		} else if p.tls {
			port = 443
		}
		if service.Name == "" {
			continue
		}
		replicas := in.replicas(service, port)
		if len(replicas) == 0 {
			return
		}
		for _, address := range replicas {
			targets = append(targets, target{p, address})
		}
	}
	in.Prober.ask(result.progress, targets)
}

// replicas lists the addresses behind a Service's port.
func (in ProbeInputs) replicas(name types.NamespacedName, port int32) []string {
	service, err := in.Services.Get(name.Namespace, name.Name)
	if err != nil {
		return nil
	}
	for _, endpoints := range backend.AllEndpoints(service, in.Endpoints).Endpoints {
		if endpoints.Service.Port == port && !endpoints.Service.UDP {
			return endpoints.Addresses
		}
	}
	return nil
}
