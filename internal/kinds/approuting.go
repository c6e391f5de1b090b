package kinds

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/approuting"
	osmconfig "github.com/signalbox-dev/signalbox/pkg/apis/osmconfig/v1alpha2"
	osmpolicy "github.com/signalbox-dev/signalbox/pkg/apis/osmpolicy/v1alpha1"
	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
)

// AppRouting makes Ingresses from annotated Services.
var AppRouting = table.Suites{
	"app-routing": {
		table.Derive[corev1.Service](approuting.Ingress, table.Required),
		table.Derive[netv1.Ingress](approuting.Certificate, table.Class(approuting.Managed), table.Required),
		table.Derive[netv1.Ingress](approuting.Backend, table.Class(approuting.Managed)),
		table.Derive[secretsstore.SecretProviderClass](approuting.Placeholder),
		table.Derive[osmconfig.MeshConfig](approuting.ClientCertificate),
		table.Mirror[osmpolicy.IngressBackend](),
		table.Mirror[discoveryv1.EndpointSlice](),
		table.Mirror[corev1.ServiceAccount](table.OnlyReferenced),
		table.Mirror[corev1.Event](table.Trim(approuting.TrimEvent)),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
