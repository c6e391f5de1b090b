package kinds

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway"
	"github.com/signalbox-dev/signalbox/internal/suites/gatewayservices"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/older"
)

// Gateway serves the Gateway API, and gives each Gateway its Service.
var Gateway = table.Suites{
	"gateway": {
		table.Route[gatewayv1.GatewayClass](gateway.Class, table.Class(gateway.ClassServed), table.Status(gateway.ClassStatus), table.Merge(gateway.MergeClass)),
		table.Route[gatewayv1.Gateway](gateway.Gateway, table.Class(gateway.Served), table.Status(gateway.Status), table.Merge(gateway.MergeGateway)),
		table.Route[gatewayv1.ListenerSet](gateway.ListenerSet, table.Class(gateway.ListenerSetServed), table.Status(gateway.ListenerSetStatus), table.Merge(gateway.MergeListenerSet)),
		table.Route[gatewayv1.HTTPRoute](gateway.HTTP, table.Class(gateway.HTTPServed), table.Status(gateway.HTTPStatus), table.Merge(gateway.MergeHTTP)),
		table.Route[gatewayv1.GRPCRoute](gateway.GRPC, table.Class(gateway.GRPCServed), table.Status(gateway.GRPCStatus), table.Merge(gateway.MergeGRPC)),
		table.Route[gatewayv1.TLSRoute](gateway.TLS, table.Class(gateway.TLSServed), table.Status(gateway.TLSStatus), table.Merge(gateway.MergeTLS)),
		table.Route[gatewayv1.TCPRoute](gateway.TCP, table.Class(gateway.TCPServed), table.Status(gateway.TCPStatus), table.Merge(gateway.MergeTCP)),
		table.Route[gatewayv1.UDPRoute](gateway.UDP, table.Class(gateway.UDPServed), table.Status(gateway.UDPStatus), table.Merge(gateway.MergeUDP)),
		table.Route[gatewayv1.BackendTLSPolicy](gateway.BackendTLSPolicy, table.Class(gateway.PolicyServed), table.Status(gateway.PolicyStatus), table.Merge(gateway.MergePolicy)),
		table.Mirror[gatewayv1beta1.ReferenceGrant](),
		table.Mirror[corev1.Namespace](),
		table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
		table.Route[corev1.Service](backend.Endpoints, table.Required),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Fallback[older.Endpoints](older.EndpointSlices),
		table.Mirror[corev1.Secret](table.OnlyReferenced, table.Required),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},

	"gateway-services": {
		table.Derive[gatewayv1.Gateway](gatewayservices.Services, table.Serial),
		table.Mirror[gatewayv1.GatewayClass](),
		table.Mirror[gatewayv1.ListenerSet](),
		table.Mirror[corev1.Namespace](),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
