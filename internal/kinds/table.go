// Package kinds is the type table: the one file to edit for a new kind. Run
// `make controllers` afterwards; docs/reference/adding-a-kind.md explains the rows.
package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	netv1 "k8s.io/api/networking/v1"
	netv1beta1 "k8s.io/api/networking/v1beta1"
	knativev1alpha1 "knative.dev/networking/pkg/apis/networking/v1alpha1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1alpha2 "sigs.k8s.io/gateway-api/apis/v1alpha2"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"
	gatewayxv1alpha1 "sigs.k8s.io/gateway-api/apisx/v1alpha1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/approuting"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway"
	"github.com/signalbox-dev/signalbox/internal/suites/gatewayservices"
	"github.com/signalbox-dev/signalbox/internal/suites/ingress"
	"github.com/signalbox-dev/signalbox/internal/suites/knative"
	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird/routes"
	"github.com/signalbox-dev/signalbox/internal/suites/networkpolicy"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/acme"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/older"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	appconfig "github.com/signalbox-dev/signalbox/pkg/apis/appconfig/v1alpha1"
	certmanager "github.com/signalbox-dev/signalbox/pkg/apis/certmanager/v1"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1alpha1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	osmconfig "github.com/signalbox-dev/signalbox/pkg/apis/osmconfig/v1alpha2"
	osmpolicy "github.com/signalbox-dev/signalbox/pkg/apis/osmpolicy/v1alpha1"
	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
	signalbox "github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// backends is what every suite that routes traffic needs.
var backends = table.Rows{
	table.Route[corev1.Service](backend.Endpoints, table.Required),
	table.Mirror[discoveryv1.EndpointSlice](table.Required),
	table.Fallback[older.Endpoints](older.EndpointSlices),
	table.Mirror[corev1.Secret](table.OnlyReferenced, table.Required),
	table.Mirror[corev1.Node](table.Trim(publish.TrimNode)),
}

// classesAndBackends is for the suites whose objects name an IngressClass.
var classesAndBackends = table.Rows{
	table.Mirror[netv1.IngressClass](),
	table.Global(certs.Default),
	table.Include(backends),
}

// ingressKinds is what Ingresses and Kong's kinds both read.
var ingressKinds = table.Rows{
	table.Include(classesAndBackends),
	table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
}

// Table lists every suite's rows.
var Table = table.Suites{
	"ingress": {
		table.Route[netv1.Ingress](ingress.Translate[nginx.Inputs, kong.AnnotationInputs],
			table.Class(ingress.Served), table.Status(ingress.Status), table.Required),
		table.Fallback[netv1beta1.Ingress](older.BetaIngress),
		table.Fallback[extensionsv1beta1.Ingress](older.ExtensionsIngress),
		table.Include(ingressKinds),
		table.Fallback[netv1beta1.IngressClass](older.BetaIngressClass),
		table.Mirror[corev1.Namespace](),
		table.Global(nginx.Global),
		table.Route[certmanager.Certificate](acme.Challenges),
		table.Mirror[certmanager.Issuer](),
		table.Mirror[certmanager.ClusterIssuer](),
		table.Validate[netv1.Ingress](ingress.Review[nginx.Inputs, kong.AnnotationInputs], table.FailOpen),
	},

	"kong": {
		table.Route[kongv1.KongPlugin](kong.Plugin),
		table.Route[kongv1.KongClusterPlugin](kong.ClusterPlugin, table.Class(kong.ClusterPluginServed)),
		table.Route[kongv1.KongConsumer](kong.Consumer, table.Class(kong.ConsumerServed), table.Status(kong.ConsumerStatus), table.Merge(kong.MergeConditions)),
		table.Route[kongv1beta1.KongConsumerGroup](kong.ConsumerGroup, table.Class(kong.ConsumerGroupServed), table.Status(kong.ConsumerGroupStatus), table.Merge(kong.MergeConditions)),
		table.Route[kongv1beta1.TCPIngress](kong.TCP, table.Class(kong.TCPServed), table.Status(kong.TCPStatus)),
		table.Route[kongv1beta1.UDPIngress](kong.UDP, table.Class(kong.UDPServed), table.Status(kong.UDPStatus)),
		table.Mirror[kongv1.KongIngress](),
		table.Mirror[kongv1alpha1.IngressClassParameters](),
		table.Mirror[kongv1beta1.KongUpstreamPolicy](),
		table.Mirror[gatewayv1beta1.ReferenceGrant](),
		table.Include(ingressKinds),
	},

	"knative": {
		table.Route[knativev1alpha1.Ingress](knative.Translate[kong.AnnotationInputs], table.Class(knative.Served),
			table.OnServed(knative.Probe), table.Status(knative.Status), table.Merge(knative.MergeStatus)),
		table.Include(classesAndBackends),
	},

	"gateway": {
		table.Route[gatewayv1.GatewayClass](gateway.Class, table.Class(gateway.ClassServed), table.Status(gateway.ClassStatus), table.Merge(gateway.MergeClass)),
		table.Route[gatewayv1.Gateway](gateway.Gateway, table.Class(gateway.Served), table.Status(gateway.Status), table.Merge(gateway.MergeGateway)),
		table.Route[gatewayv1.ListenerSet](gateway.ListenerSet, table.Class(gateway.ListenerSetServed), table.Status(gateway.ListenerSetStatus), table.Merge(gateway.MergeListenerSet)),
		table.Route[gatewayv1.HTTPRoute](gateway.HTTP[kong.PluginInputs, nginx.RouteInputs, kong.AnnotationInputs], table.Class(gateway.HTTPServed), table.Status(gateway.HTTPStatus), table.Merge(gateway.MergeRoute[gatewayv1.HTTPRouteStatus])),
		table.Route[gatewayv1.GRPCRoute](gateway.GRPC[kong.PluginInputs, nginx.RouteInputs, kong.AnnotationInputs], table.Class(gateway.GRPCServed), table.Status(gateway.GRPCStatus), table.Merge(gateway.MergeRoute[gatewayv1.GRPCRouteStatus])),
		table.Route[gatewayv1.TLSRoute](gateway.TLS[kong.PluginInputs], table.Class(gateway.TLSServed), table.Status(gateway.TLSStatus), table.Merge(gateway.MergeRoute[gatewayv1.TLSRouteStatus])),
		table.Route[gatewayv1.TCPRoute](gateway.TCP[kong.PluginInputs], table.Class(gateway.TCPServed), table.Status(gateway.TCPStatus), table.Merge(gateway.MergeRoute[gatewayv1.TCPRouteStatus])),
		table.Route[gatewayv1.UDPRoute](gateway.UDP[kong.PluginInputs], table.Class(gateway.UDPServed), table.Status(gateway.UDPStatus), table.Merge(gateway.MergeRoute[gatewayv1.UDPRouteStatus])),
		table.Route[gatewayv1.BackendTLSPolicy](gateway.BackendTLSPolicy, table.Class(gateway.PolicyServed), table.Status(gateway.PolicyStatus), table.Merge(gateway.MergePolicy)),
		table.Route[gatewayxv1alpha1.XBackendTrafficPolicy](gateway.TrafficPolicy, table.Class(gateway.TrafficPolicyServed), table.Status(gateway.TrafficPolicyStatus), table.Merge(gateway.MergePolicy)),
		table.Route[signalbox.RoutePolicy](gateway.RoutePolicy, table.Class(gateway.RoutePolicyServed), table.Status(gateway.RoutePolicyStatus), table.Merge(gateway.MergePolicy), table.Required),
		table.Route[signalbox.ListenerPolicy](gateway.ListenerPolicy, table.Class(gateway.ListenerPolicyServed), table.Status(gateway.ListenerPolicyStatus), table.Merge(gateway.MergePolicy), table.Required),
		table.Mirror[signalbox.GatewayParameters](table.Required),
		table.Mirror[gatewayv1beta1.ReferenceGrant](),
		table.Mirror[corev1.Namespace](),
		table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
		table.Include(backends),
	},

	"gateway-services": {
		table.Derive[gatewayv1.Gateway](gatewayservices.Services, table.Serial),
		table.Derive[gatewayv1.GatewayClass](gatewayservices.HoldClass),
		table.Mirror[gatewayv1.GatewayClass](),
		table.Mirror[gatewayv1.ListenerSet](),
		table.Mirror[signalbox.GatewayParameters](),
		table.Mirror[signalbox.ListenerPolicy](),
		table.Mirror[corev1.Namespace](),
	},

	"app-routing": {
		table.Derive[corev1.Service](approuting.Ingress, table.Required, table.GrantsAccess),
		table.Derive[netv1.Ingress](approuting.Certificate, table.Class(approuting.Managed), table.Required, table.GrantsAccess),
		table.Derive[netv1.Ingress](approuting.Backend, table.Class(approuting.Managed), table.GrantsAccess),
		table.Derive[secretsstore.SecretProviderClass](approuting.Placeholder, table.GrantsAccess),
		table.Derive[osmconfig.MeshConfig](approuting.ClientCertificate),
		table.Mirror[osmpolicy.IngressBackend](),
		table.Mirror[discoveryv1.EndpointSlice](),
		table.Mirror[corev1.ServiceAccount](table.OnlyReferenced),
		table.Mirror[corev1.Event](table.Trim(approuting.TrimEvent)),
		table.Mirror[appsv1.DaemonSet](table.Trim(approuting.TrimDaemonSet)),
		table.Mirror[corev1.Namespace](),
	},

	"network-policy": {
		table.Derive[appconfig.AppEnvConfigTemplateV2](networkpolicy.Policies, table.Required, table.GrantsAccess),
		table.Mirror[corev1.Namespace](table.Required),
	},

	"alb": {
		table.Provision[netv1.Ingress](alb.Ensure, alb.Delete,
			table.Class(alb.Served), table.Key(alb.Group), table.Follow(alb.Follow), table.Concurrent, table.Sweep(alb.Stacks), table.Required,
			table.Finalizer("signalbox.dev/alb", "ingress.k8s.aws/*", "group.ingress.k8s.aws/*")),
		table.Provision[corev1.Service](alb.EnsureService, alb.DeleteService,
			table.Class(alb.ServiceServed), table.Follow(alb.FollowService), table.Concurrent, table.Sweep(alb.ServiceStacks), table.Required,
			table.Finalizer("signalbox.dev/alb", "service.k8s.aws/*")),
		table.Provision[elbv2api.TargetGroupBinding](alb.EnsureBinding, alb.DeleteBinding,
			table.Key(alb.BoundGroup), table.Follow(alb.FollowBinding), table.Concurrent, table.Finalizer("signalbox.dev/alb", "elbv2.k8s.aws/*")),
		table.Default[corev1.Pod](alb.InjectGate, table.OnCreate, table.FailOpen),
		table.Mirror[elbv2api.IngressClassParams](),
		table.Mirror[corev1.Namespace](),
		table.Mirror[netv1.IngressClass](),
		table.Mirror[discoveryv1.EndpointSlice](table.Required),
		table.Mirror[corev1.Node](table.Trim(publish.TrimNode)),
		table.Mirror[corev1.Pod](table.Trim(alb.TrimPod), table.Required),
		table.Mirror[corev1.Secret](table.OnlyReferenced),
	},

	"netbird": {
		table.Derive[nbv1.NBSetupKey](netbird.CheckNBSetupKey, table.Status(netbird.NBSetupKeyStatus)),
		table.Include(netbirdManaged, table.When(netbird.HasAPIKey)),
		table.Include(netbirdGateway, table.When(netbird.HasAPIKey), table.When(netbird.GatewayAPIEnabled)),
		table.Default[corev1.Pod](netbird.Inject, table.OnCreate, table.Path("/mutate--v1-pod")),
		table.Validate[nbv1.NBGroup](netbird.ProtectNBGroup, table.OnDelete, table.Path("/validate-netbird-io-v1-nbgroup")),
		table.Mirror[nbv1alpha1.SidecarProfile](),
		// The Pod webhook reads them even when there is no API key.
		table.Mirror[nbv1alpha1.SetupKey](),
		table.Mirror[corev1.Secret](table.OnlyReferenced),
	},

	"leader-election": {
		table.Grant[coordinationv1.Lease](table.Hold, "Elects the replica that writes."),
	},
	"metrics-auth": {
		table.Grant[authenticationv1.TokenReview](table.Review, "Identifies who asks for metrics, under --metrics-secure."),
		table.Grant[authorizationv1.SubjectAccessReview](table.Review, "Checks that they may read /metrics."),
	},
}

// netbirdManaged needs the Management API.
var netbirdManaged = table.Rows{
	table.Provision[nbv1.NBGroup](netbird.EnsureNBGroup, netbird.DeleteNBGroup, table.Key(netbird.GroupName),
		table.Finalizer("netbird.io/group-cleanup", "netbird.io/resource-cleanup", "netbird.io/routing-peer-cleanup")),
	table.Provision[nbv1.NBRoutingPeer](netbird.EnsureNBRoutingPeer, netbird.DeleteNBRoutingPeer, table.Sweep(netbird.RemotesOfPeers),
		table.Finalizer("netbird.io/cleanup")),
	table.Provision[nbv1.NBResource](netbird.EnsureNBResource, netbird.DeleteNBResource, table.Sweep(netbird.ResourcesOfNBResources),
		table.Finalizer("netbird.io/cleanup", "gateway.netbird.io/resource"), table.GrantsAccess),
	table.Provision[nbv1.NBPolicy](netbird.EnsureNBPolicy, netbird.DeleteNBPolicy, table.Sweep(netbird.PoliciesOfNBPolicies),
		table.Finalizer("netbird.io/cleanup")),
	table.Derive[corev1.Service](netbird.Expose, table.GrantsAccess),

	table.Provision[nbv1alpha1.Group](netbird.EnsureGroup, netbird.DeleteGroup, table.Finalizer("finalizers.netbird.io/group")),
	table.Provision[nbv1alpha1.SetupKey](netbird.EnsureSetupKey, netbird.DeleteSetupKey, table.Sweep(netbird.KeysOfSetupKeys),
		table.Finalizer("finalizers.netbird.io/setupkey")),
	table.Provision[nbv1alpha1.NetworkRouter](netbird.EnsureNetworkRouter, netbird.DeleteNetworkRouter, table.Sweep(netbird.NetworksOfRouters),
		table.Finalizer("finalizers.netbird.io/networkrouter")),
	table.Provision[nbv1alpha1.NetworkResource](netbird.EnsureNetworkResource, netbird.DeleteNetworkResource, table.Sweep(netbird.ResourcesOfNetworkResources),
		table.Finalizer("finalizers.netbird.io/networkresource")),
	table.Derive[nbv1alpha1.ClusterProxy](netbird.ClusterProxy, table.Status(netbird.ClusterProxyStatus), table.GrantsAccess),
	table.Derive[nbv1alpha1.NetworkEgress](netbird.Egress, table.Status(netbird.EgressStatus), table.GrantsAccess),
	table.Derive[corev1.Service](netbird.ForwarderRules, table.GrantsAccess),
	table.Derive[corev1.Service](netbird.EgressEndpoints, table.GrantsAccess),
	table.Mirror[corev1.ConfigMap](table.OnlyReferenced),
	table.Mirror[discoveryv1.EndpointSlice](),
	table.Mirror[corev1.Namespace](),
}

// netbirdGateway carries out the Gateway API objects of NetBird's classes.
var netbirdGateway = table.Rows{
	table.Derive[gatewayv1.GatewayClass](routes.HoldClass, table.Class(routes.OurClass), table.Status(routes.ClassStatus)),
	table.Derive[gatewayv1.Gateway](routes.HoldGateway, table.Status(routes.GatewayStatus)),
	table.Provision[gatewayv1.HTTPRoute](routes.Publish, routes.Unpublish, table.Class(routes.Attached), table.Sweep(routes.Published),
		table.Finalizer("signalbox.dev/netbird", routes.EarlierFinalizer)),
	table.Derive[gatewayv1.TCPRoute](routes.ResolveTCP, table.Status(routes.TCPStatus)),
	table.Fallback[gatewayv1alpha2.TCPRoute](routes.FromAlpha),
	table.Derive[corev1.Service](routes.Resources, table.GrantsAccess),
	table.Mirror[gatewayv1beta1.ReferenceGrant](),
}
