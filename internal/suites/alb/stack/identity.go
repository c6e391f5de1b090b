package stack

import (
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
)

// Identity says which stack is meant, and how its resources are recognised.
type Identity struct {
	Key string
	// Name is that of the security group, and by default of the load balancer.
	Name         string
	BalancerType types.LoadBalancerTypeEnum
	// OwnTags are on every resource of the stack.
	OwnTags cloud.Tags
	// UpstreamDomain starts the tags and finalizers that AWS's controller uses for this kind of stack.
	UpstreamDomain string
	// UpstreamTags are those that AWS's controller would have given it.
	UpstreamTags cloud.Tags
}

// IngressIdentity identifies the stack of an Ingress or a group.
func IngressIdentity(cfg *config.Config, requestKey string) Identity {
	key := naming.FitTag(requestKey)
	return Identity{
		Key:            key,
		Name:           cfg.NameFor(key),
		BalancerType:   types.LoadBalancerTypeEnumApplication,
		OwnTags:        cfg.StackTags(key),
		UpstreamDomain: naming.IngressDomain,
		UpstreamTags:   cloud.Tags{naming.UpstreamCluster: cfg.Cluster, naming.IngressDomain + "stack": key},
	}
}

// ServiceIdentity identifies the stack of a Service.
func ServiceIdentity(cfg *config.Config, requestKey string) Identity {
	key := requestKey + naming.ServiceSuffix
	return Identity{
		Key:            key,
		Name:           cfg.NameFor(requestKey, naming.ServiceSuffix),
		BalancerType:   types.LoadBalancerTypeEnumNetwork,
		OwnTags:        cfg.StackTags(key),
		UpstreamDomain: naming.ServiceDomain,
		UpstreamTags:   cloud.Tags{naming.UpstreamCluster: cfg.Cluster, naming.ServiceDomain + "stack": requestKey},
	}
}

// IsNetwork is true for a Network Load Balancer.
func (id Identity) IsNetwork() bool { return id.BalancerType == types.LoadBalancerTypeEnumNetwork }

// MinZones is how many availability zones the load balancer needs.
func (id Identity) MinZones() int {
	if id.IsNetwork() {
		return 1
	}
	return 2
}
