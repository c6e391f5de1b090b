// Package alb provisions AWS load balancers for Ingresses and Services, and keeps target groups filled.
//
// The resources of one key are a stack. [Ensure] reads the Ingresses, observes
// the stack, plans it and applies the difference; [Follow] keeps its targets.
// A Service's stack is planned as that of a group with one member.
package alb

import (
	"cmp"
	"regexp"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

const (
	className       = "alb"
	classController = "ingress.k8s.aws/alb"
	classAnnotation = "kubernetes.io/ingress.class"
)

// GroupName is the form of an IngressGroup's name.
var GroupName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

// Request is a pass over one load balancer.
type Request = provision.Request[netv1.Ingress, netv1.IngressStatus]

type object = provision.Member[netv1.Ingress, netv1.IngressStatus]

// Account is where the suite works, with what it remembers between passes.
type Account struct {
	cloud.Clients
	Cluster, VPC string
	// Trusted may join other namespaces' groups.
	Trusted tenancy.Trusted
	// Hold is how long a group stays its owner's after the owner's last Ingress has left.
	Hold     time.Duration
	Watched  tenancy.Watched
	Defaults Defaults
	// TakeOver adopts the load balancers that the AWS Load Balancer Controller made for this cluster.
	TakeOver bool
	// BackendGroup replaces the security group that is made for all load balancers to share.
	BackendGroup string
	// ServiceClass is the loadBalancerClass of the Services that are served.
	ServiceClass string
	// Poll is how often something that AWS is still doing is looked at. It defaults to 5 s.
	Poll time.Duration

	mu     sync.Mutex
	stacks map[string]*memory
	// heldGroups has the owners of the groups whose stacks were deleted within Hold.
	heldGroups map[string]ownership
	gates      gateWaits
	scan       accountScan
	// attaching keeps a backend group from being deleted while a load balancer is about to get it.
	attaching sync.Mutex
	// widening keeps two stacks from replacing one rule of a target's security group at once.
	widening sync.Mutex
}

// Defaults apply where no annotation says otherwise, but Tags always do. A zero field has the usual value.
type Defaults struct {
	Scheme, TargetType, SSLPolicy string
	Tags                          cloud.Tags
}

// The usual values of settings.
const (
	// DefaultSSLPolicy allows TLS 1.2 and 1.3.
	DefaultSSLPolicy    = "ELBSecurityPolicy-TLS13-1-2-2021-06"
	DefaultServiceClass = "service.k8s.aws/nlb"
)

func (a *Account) poll() time.Duration { return cmp.Or(a.Poll, 5*time.Second) }

// slowPoll is for what a person has to mend in AWS, such as a quota or a certificate.
func (a *Account) slowPoll() time.Duration { return 12 * a.poll() }

// ClassInputs is what decides an Ingress's class and load balancer.
type ClassInputs struct {
	Account    *Account
	Classes    read.Reader[netv1.IngressClass]
	Ingresses  read.Reader[netv1.Ingress]
	Params     read.Reader[elbv2api.IngressClassParams]
	Namespaces read.Reader[corev1.Namespace]
}

// Inputs is what Ensure reads.
type Inputs struct {
	Class    ClassInputs
	Services read.Reader[corev1.Service]
	Secrets  read.Reader[corev1.Secret]
}

// AccountInputs is for the functions that read nothing in the cluster.
type AccountInputs struct{ Account *Account }
