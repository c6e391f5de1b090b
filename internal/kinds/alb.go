package kinds

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
)

// ALB provisions AWS Application Load Balancers.
var ALB = table.Suites{
	"alb": {
		table.Provision[netv1.Ingress](alb.Ensure, alb.Delete,
			table.Class(alb.Served), table.Key(alb.Group), table.Follow(alb.Follow), table.Sweep(alb.Stacks), table.Required),
		table.Mirror[netv1.IngressClass](),
		table.Mirror[corev1.Service](table.Required),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Mirror[corev1.Node](table.Trim(publish.TrimNode)),
		table.Mirror[corev1.Pod](table.Trim(alb.TrimPod), table.Required),
		table.Mirror[corev1.Secret](table.OnlyReferenced),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
