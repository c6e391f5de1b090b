package alb

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/ingressgroup"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/observe"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Request is a pass over one load balancer.
type Request = provision.Request[netv1.Ingress, netv1.IngressStatus]

// Account is the AWS account in which the suite works, with what it remembers between passes.
type Account struct {
	cloud.Clients
	config.Config

	// mu guards stacks, which has what is remembered of each key.
	mu     sync.Mutex
	stacks map[string]*memory

	heldGroups ingressgroup.Holds
	gates      targets.GateWaits
	scan       observe.AccountScan
	// attaching keeps a backend group from being deleted while a load balancer is about to get it.
	attaching sync.Mutex
	// widening keeps two stacks from replacing one rule of a target's security group at once.
	widening sync.Mutex
}

func (a *Account) finder() *observe.Finder { return observe.NewFinder(a.Clients, a.VPC, &a.scan) }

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

func (in ClassInputs) reader() wanted.ClassReader {
	return wanted.ClassReader{
		Config:     &in.Account.Config,
		Classes:    in.Classes,
		Ingresses:  in.Ingresses,
		Params:     in.Params,
		Namespaces: in.Namespaces,
	}
}

func (in Inputs) reader() wanted.IngressReader {
	return wanted.IngressReader{Class: in.Class.reader(), Services: in.Services, Secrets: in.Secrets}
}

// TargetInputs is what Follow reads.
type TargetInputs struct {
	Account  *Account
	Services read.Reader[corev1.Service]
	Slices   read.Reader[discoveryv1.EndpointSlice]
	Nodes    read.Reader[corev1.Node]
	Pods     read.Reader[corev1.Pod]
}

func (in TargetInputs) reader() targets.Reader {
	return targets.Reader{Services: in.Services, Slices: in.Slices, Nodes: in.Nodes, Pods: in.Pods}
}
