package netbird

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	netbirdSuite = "netbird"
	// netbirdLease is that of NetBird's operator, so that the two never work at once.
	netbirdLease = "operator.netbird.io"
)

// Flags are the suite's flags.
type Flags struct {
	settings             Settings
	key, keyFile, labels string
	keyOptional          bool
	rate                 int
	gatewayAPI           bool
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs, s := o.Group("NetBird"), &f.settings
	fs.StringVar(&f.key, "netbird-api-key", "", "Token for the Management API; also read from NB_API_KEY. Without one, only NBSetupKey and the Pod webhook run.")
	fs.StringVar(&f.keyFile, "netbird-api-key-file", "", "File that holds the token. It is read at each use, so the token can be rotated.")
	fs.BoolVar(&f.keyOptional, "netbird-api-key-optional", false, "Run without a token if that file does not exist at the start.")
	fs.StringVar(&s.RouterNamespace, "netbird-router-namespace", "", "Namespace of the router that exposed Services share, which must admit privileged pods. Without it, the runtime namespace.")
	fs.StringSliceVar((*[]string)(&s.EgressNamespaces), "netbird-egress-namespaces", nil, "Namespaces whose NetworkEgresses may use another namespace's NetworkRouter; * for all.")
	fs.StringVar(&s.ForwarderImage, "netbird-forwarder-image", "ghcr.io/netbirdio/kube-egress-forwarder:v0.0.3", "Image that carries a NetworkEgress's connections.")
	fs.StringSliceVar(&s.KeyNamespaces, "netbird-api-key-namespaces", nil, "Namespaces, beside the runtime namespace, where a ClusterProxy may be given the token.")
	fs.StringVar(&s.ManagementURL, "netbird-management-url", "https://api.netbird.io", "Address of the Management API, without /api. Clients get it too.")
	fs.IntVar(&f.rate, "netbird-rate-limit", api.DefaultRate, "Calls a minute to the Management API. Ten minutes' worth may be made at once.")
	fs.StringVar(&s.ClientImage, "netbird-client-image", "ghcr.io/netbirdio/netbird:0.74.7", "Image of routers and sidecars.")
	fs.StringVar(&s.ProxyImage, "netbird-proxy-image", "ghcr.io/netbirdio/netbird-kubeapi-proxy:v0.0.4", "Image of a ClusterProxy.")
	fs.StringVar(&s.ClusterDNS, "cluster-dns", "svc.cluster.local", "What follows the name and namespace in an exposed Service's address.")
	fs.BoolVar(&s.NamespacedNetworks, "namespaced-networks", false, "Give each namespace's exposed Services a network and router of their own.")
	fs.BoolVar(&s.GeneratePolicies, "allow-automatic-policy-creation", false, "Let an NBResource generate the NBPolicies that it names.")
	fs.StringVar(&f.labels, "default-labels", "", "Labels, as key=value,key=value, for what is made for Services and the netbird.io/v1 kinds.")
	fs.BoolVar(&f.gatewayAPI, "gateway-api-enabled", false, "Also carry out the Gateway API objects of NetBird's classes.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) (err error) {
	if !o.Runs(netbirdSuite) {
		return nil
	}
	s := &f.settings
	if err := api.CheckURL(s.ManagementURL); err != nil {
		return fmt.Errorf("--netbird-management-url: %w", err)
	}
	s.DefaultLabels, err = labels.ConvertSelectorToLabelsMap(f.labels)
	if err != nil {
		return fmt.Errorf("--default-labels: %q is not a list of labels; write key=value,key=value", f.labels)
	}
	switch {
	case f.rate < 1:
		return errors.New("--netbird-rate-limit must be at least 1")
	case len(validation.IsDNS1123Subdomain(s.ClusterDNS)) > 0:
		return fmt.Errorf("--cluster-dns: %q is not a domain; write it like svc.cluster.local", s.ClusterDNS)
	case o.RuntimeNamespace == "":
		return errors.New("the netbird suite needs a namespace for its shared router; outside a pod, set --runtime-namespace")
	}
	if err := f.readKey(); err != nil {
		return err
	}
	s.RouterNamespace, s.Watched = cmp.Or(s.RouterNamespace, o.RuntimeNamespace), o.Runtime.Namespaces
	s.ClusterName, s.KeyNamespaces, s.Networks = o.ClusterName, append(s.KeyNamespaces, o.RuntimeNamespace), &sync.Mutex{}
	if s.Key.Get() == "" {
		o.Log.Info("There is no NetBird API key, so only NBSetupKey and the Pod webhook run; set --netbird-api-key-file or NB_API_KEY for the rest")
	} else {
		s.API = api.New(s.ManagementURL, s.Key.Get, f.rate)
		if !s.NamespacedNetworks {
			o.AlsoWatch(s.RouterNamespace, setup.Secret, schema.GroupKind{Group: "apps", Kind: "Deployment"},
				schema.GroupKind{Group: "netbird.io", Kind: "NBRoutingPeer"}, schema.GroupKind{Group: "netbird.io", Kind: "NBGroup"})
		}
	}
	if o.LeaderElect && len(o.Suites) == 1 && !o.FlagSet.Changed("leader-election-id") {
		o.Runtime.Election.Name = netbirdLease
	}
	return nil
}

func (f *Flags) readKey() error {
	key := &APIKey{File: f.keyFile}
	f.settings.Key = key
	switch {
	case f.keyFile == "":
		return key.Set(cmp.Or(f.key, os.Getenv("NB_API_KEY")))
	case f.key != "":
		return errors.New("--netbird-api-key and --netbird-api-key-file exclude each other; keep one")
	}
	if err := key.Load(); err != nil && (!f.keyOptional || !errors.Is(err, os.ErrNotExist)) {
		return fmt.Errorf("--netbird-api-key-file: %w", err)
	}
	return nil
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	suite.Provide(rt, &f.settings)
	suite.Provide(rt, Features{APIKey: f.settings.API != nil, GatewayAPI: f.gatewayAPI})
	return nil
}
