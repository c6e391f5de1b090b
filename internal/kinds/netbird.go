package kinds

import (
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1alpha2 "sigs.k8s.io/gateway-api/apis/v1alpha2"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird/routes"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
)

// NetBird does the work of NetBird's operator, under that operator's finalizers and webhook paths.
var NetBird = table.Suites{
	"netbird": {
		table.Derive[nbv1.NBSetupKey](netbird.CheckNBSetupKey, table.Status(netbird.NBSetupKeyStatus)),
		table.Provision[nbv1.NBGroup](netbird.EnsureNBGroup, netbird.DeleteNBGroup, table.Key(netbird.GroupName),
			table.Finalizer("netbird.io/group-cleanup", "netbird.io/resource-cleanup", "netbird.io/routing-peer-cleanup")),
		table.Provision[nbv1.NBRoutingPeer](netbird.EnsureNBRoutingPeer, netbird.DeleteNBRoutingPeer, table.Finalizer("netbird.io/cleanup")),
		table.Provision[nbv1.NBResource](netbird.EnsureNBResource, netbird.DeleteNBResource, table.Finalizer("netbird.io/cleanup", "gateway.netbird.io/resource")),
		table.Provision[nbv1.NBPolicy](netbird.EnsureNBPolicy, netbird.DeleteNBPolicy, table.Finalizer("netbird.io/cleanup")),
		table.Derive[corev1.Service](netbird.Expose),

		table.Provision[nbv1alpha1.Group](netbird.EnsureGroup, netbird.DeleteGroup, table.Finalizer("finalizers.netbird.io/group")),
		table.Provision[nbv1alpha1.SetupKey](netbird.EnsureSetupKey, netbird.DeleteSetupKey, table.Finalizer("finalizers.netbird.io/setupkey")),
		table.Provision[nbv1alpha1.NetworkRouter](netbird.EnsureNetworkRouter, netbird.DeleteNetworkRouter, table.Finalizer("finalizers.netbird.io/networkrouter")),
		table.Provision[nbv1alpha1.NetworkResource](netbird.EnsureNetworkResource, netbird.DeleteNetworkResource, table.Finalizer("finalizers.netbird.io/networkresource")),
		table.Derive[nbv1alpha1.ClusterProxy](netbird.ClusterProxy, table.Status(netbird.ClusterProxyStatus)),

		table.Derive[gatewayv1.GatewayClass](routes.HoldClass, table.Class(routes.OurClass), table.Status(routes.ClassStatus)),
		table.Derive[gatewayv1.Gateway](routes.HoldGateway, table.Status(routes.GatewayStatus)),
		table.Provision[gatewayv1.HTTPRoute](routes.Publish, routes.Unpublish, table.Class(routes.Attached), table.Finalizer("signalbox.dev/netbird", routes.EarlierFinalizer)),
		table.Derive[gatewayv1.TCPRoute](routes.JudgeTCP, table.Status(routes.TCPStatus)),
		table.Fallback[gatewayv1alpha2.TCPRoute](routes.FromAlpha),
		table.Derive[corev1.Service](routes.Resources),
		table.Mirror[gatewayv1beta1.ReferenceGrant](),
		table.Mirror[corev1.Namespace](),

		table.Default[corev1.Pod](netbird.Inject, table.OnCreate, table.Path("/mutate--v1-pod")),
		table.Validate[nbv1.NBGroup](netbird.ProtectNBGroup, table.OnDelete, table.Path("/validate-netbird-io-v1-nbgroup")),
		table.Mirror[nbv1alpha1.SidecarProfile](),
		// The Pod webhook reads them even when there is no API key.
		table.Mirror[nbv1alpha1.SetupKey](),
		table.Mirror[corev1.Secret](table.OnlyReferenced),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
