package setup

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// RoutingGroup is a title in --help.
const RoutingGroup = "Routing"

// RoutingFlags are the flags that every routing suite shares.
type RoutingFlags struct {
	Class             class.Settings
	publish           publish.Settings
	certs             certs.Settings
	sharedSecrets     []string
	namespaceSelector string
	topologyNode      string
}

// BindFlags implements Flags.
func (f *RoutingFlags) BindFlags(o *Options) {
	fs := o.Group(RoutingGroup)
	fs.StringSliceVar(&f.Class.Names, "ingress-class", []string{class.Own},
		"Class names to serve, whichever controller their IngressClass names. Classes of controller "+class.Controller+" are served too.")
	fs.StringSliceVar(&f.Class.SideBySide, "side-by-side-class", nil, "Class names to serve without writing status, beside the controller that has them now.")
	fs.StringVar(&f.Class.NginxController, "controller-class", "", "A controller name that means ingress-nginx, as "+class.NginxController+" does. Listed classes without an IngressClass count as its too.")
	fs.BoolVar(&f.Class.Classless, "watch-ingress-without-class", false, "Serve the Ingresses that name no class in the first listed class of ingress-nginx's, not in the cluster's default class.")
	fs.StringVar(&f.namespaceSelector, "watch-namespace-selector", "", "Serve only the Ingresses of namespaces whose labels match this selector, such as team=shop.")
	fs.StringVar(&f.topologyNode, "topology-node", "", "The Node that this replica runs on. With it, Services that set trafficDistribution or topology-mode are reached at their nearest endpoints.")
	fs.Var((*ObjectFlag)(&f.publish.Service), "publish-service", "Service whose load balancer addresses, or else node addresses, go into status.")
	fs.StringSliceVar(&f.publish.Addresses, "publish-address", nil, "IP addresses or host names that go into status, in place of a Service's.")
	fs.Var((*ObjectFlag)(&f.certs.Default), "default-certificate", "TLS Secret for clients that name no known host. Without it, a self-signed one.")
	fs.StringSliceVar(&f.sharedSecrets, "shared-secrets", nil, "Secrets, each as namespace/name, that objects in any namespace may name.")
	fs.Var(&o.Model.AssignedHosts, "host-owners", "Hosts to hand to a namespace, each as host=namespace. *.example.com stands for every name under it.")
	fs.DurationVar(&o.Model.HostHold, "host-hold", 5*time.Minute, "How long a namespace keeps a host, an ALB group or a Key Vault certificate after its last object for it has gone.")
}

// Complete implements Flags.
func (f *RoutingFlags) Complete(o *Options) error {
	f.Class.Installation = o.Installation
	if !o.FlagSet.Changed("ingress-class") {
		f.Class.Names = []string{o.Installation.Qualify(class.Own)}
	}
	if f.publish.Service.Name != "" && len(f.publish.Addresses) > 0 {
		return errors.New("--publish-service and --publish-address exclude each other; keep one")
	}
	if f.namespaceSelector != "" {
		selector, err := labels.Parse(f.namespaceSelector)
		if err != nil {
			return fmt.Errorf("--watch-namespace-selector: %w; write it as for kubectl's --selector", err)
		}
		f.Class.Namespaces = selector
	}
	if o.Model.HostHold < 0 {
		return errors.New("--host-hold cannot be negative; 0 frees a host at once")
	}
	for _, address := range f.publish.Addresses {
		if ip, err := netip.ParseAddr(address); (err != nil || ip.Zone() != "") && len(validation.IsDNS1123Subdomain(address)) > 0 {
			return fmt.Errorf("--publish-address: %q is neither an IP address nor a lower-case host name; give no scheme or port", address)
		}
	}
	for _, text := range f.sharedSecrets {
		var secret ObjectFlag
		if err := secret.Set(text); err != nil {
			return fmt.Errorf("--shared-secrets: %q: %w", text, err)
		}
		f.certs.Shared = append(f.certs.Shared, types.NamespacedName(secret))
		o.AlsoWatch(secret.Namespace, Secret)
	}
	o.AlsoWatch(f.publish.Service.Namespace, Service, EndpointSlice)
	o.AlsoWatch(f.certs.Default.Namespace, Secret)
	o.Model.Trusted = o.Trusted
	return nil
}

// Provide implements Flags.
func (f *RoutingFlags) Provide(rt *suite.Runtime, o *Options) error {
	suite.Provide(rt, f.Class)
	suite.Provide(rt, f.publish)
	suite.Provide(rt, f.certs)
	reach := backend.Settings{Node: f.topologyNode}
	if o.Dial == nil && !o.Offline {
		reach.Families = ownFamilies()
	}
	suite.Provide(rt, reach)
	return nil
}

// ownFamilies lists the IP families in which this host has a routable address.
func ownFamilies() (families []corev1.IPFamily) {
	addresses, _ := net.InterfaceAddrs() // Not knowing means trying both.
	for _, address := range addresses {
		network, ok := address.(*net.IPNet)
		switch {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			families = append(families, corev1.IPv4Protocol)
		default:
			families = append(families, corev1.IPv6Protocol)
		}
	}
	return families
}
