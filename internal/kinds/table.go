// Package kinds is the type table: the one file to edit for a new kind. Run
// `make controllers` afterwards; docs/adding-a-kind.md explains the rows.
package kinds

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	netv1 "k8s.io/api/networking/v1"
	netv1beta1 "k8s.io/api/networking/v1beta1"
	knativev1alpha1 "knative.dev/networking/pkg/apis/networking/v1alpha1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/ingress"
	"github.com/signalbox-dev/signalbox/internal/suites/knative"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/older"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
)

const whyEvents = "Tells an object's owner what is wrong with it."

// Table lists every suite's rows.
var Table = table.Suites{
	"ingress": {
		table.Route[netv1.Ingress](ingress.Translate, table.Class(ingress.Served), table.Status(ingress.Status), table.Required),
		table.Fallback[netv1beta1.Ingress](older.BetaIngress),
		table.Fallback[extensionsv1beta1.Ingress](older.ExtensionsIngress),
		table.Mirror[netv1.IngressClass](),
		table.Fallback[netv1beta1.IngressClass](older.BetaIngressClass),
		table.Route[corev1.Service](backend.Endpoints, table.Required),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Fallback[older.Endpoints](older.EndpointSlices),
		table.Mirror[corev1.Secret](table.OnlyReferenced, table.Required),
		table.Mirror[corev1.Node](table.Trim(publish.TrimNode)),
		table.Global(certs.Default),
		table.Validate[netv1.Ingress](ingress.Review, table.FailOpen),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},

	"knative": {
		table.Route[knativev1alpha1.Ingress](knative.Translate, table.Class(knative.Served), table.Status(knative.Status), table.Merge(knative.MergeStatus)),
		table.Mirror[netv1.IngressClass](),
		table.Route[corev1.Service](backend.Endpoints, table.Required),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Fallback[older.Endpoints](older.EndpointSlices),
		table.Mirror[corev1.Secret](table.OnlyReferenced, table.Required),
		table.Global(certs.Default),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},

	"leader-election": {
		table.Grant[coordinationv1.Lease](table.Hold, "Elects the replica that writes."),
	},
	"metrics-auth": {
		table.Grant[authenticationv1.TokenReview](table.Review, "Identifies who asks for metrics, under --metrics-secure."),
		table.Grant[authorizationv1.SubjectAccessReview](table.Review, "Checks that they may read /metrics."),
	},
}
