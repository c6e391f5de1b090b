package kinds

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
)

// Kong lists the rows of Kong Ingress Controller's kinds.
var Kong = table.Suites{
	"kong": {
		table.Route[kongv1.KongPlugin](kong.Plugin),
		table.Route[kongv1.KongClusterPlugin](kong.ClusterPlugin, table.Class(kong.ClusterPluginServed)),
		table.Route[kongv1.KongConsumer](kong.Consumer, table.Class(kong.ConsumerServed), table.Status(kong.ConsumerStatus), table.Merge(kong.MergeConditions)),
		table.Route[kongv1beta1.TCPIngress](kong.TCP, table.Class(kong.TCPServed), table.Status(kong.TCPStatus)),
		table.Route[kongv1beta1.UDPIngress](kong.UDP, table.Class(kong.UDPServed), table.Status(kong.UDPStatus)),
		table.Mirror[kongv1.KongIngress](),
		table.Mirror[kongv1beta1.KongUpstreamPolicy](),
		table.Mirror[gatewayv1beta1.ReferenceGrant](),
		table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
		table.Mirror[netv1.IngressClass](),
		table.Route[corev1.Service](backend.Endpoints, table.Required),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Mirror[corev1.Secret](table.OnlyReferenced, table.Required),
		table.Mirror[corev1.Node](table.Trim(publish.TrimNode)),
		table.Global(certs.Default),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
