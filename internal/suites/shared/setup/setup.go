// Package setup is what a suite's flags are written against. Each suite has a flags.go
// that declares its flags, checks them, and gives its functions their typed settings.
package setup

import (
	"context"
	"net"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/installation"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// InstallNamespace is where config/ puts the proxy.
const InstallNamespace = "signalbox-system"

// Flags are those of one suite or data plane. They are called whichever
// suites run, since one suite's rows may take another's settings.
type Flags interface {
	BindFlags(o *Options)
	// Complete checks the parsed flags. It may adjust o.Runtime and o.Model.
	Complete(o *Options) error
	// Provide gives the runtime its settings, before the rows are set up.
	Provide(rt *suite.Runtime, o *Options) error
}

// Options is what every suite's flags may use. During BindFlags, nothing is filled in yet.
type Options struct {
	Suites           []string
	Installation     installation.Name
	Trusted          tenancy.Trusted
	RuntimeNamespace string
	ClusterName      string
	ClusterDomain    string
	LeaderElect      bool
	LeaseName        string
	Routing          RoutingFlags

	// FlagSet holds the flags of all Groups, which are in the order of --help.
	FlagSet *pflag.FlagSet
	Groups  []*pflag.FlagSet

	// Offline is true for check and explain, which open no socket and write nothing.
	Offline bool
	Log     logr.Logger
	// Dial reaches pods. Nil uses the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// RefreshStatus has the status of a routed object computed again.
	RefreshStatus func(report.ID)

	Runtime suite.Options
	Model   routetable.Options
}

// Group returns the flags that --help shows under a title.
func (o *Options) Group(title string) *pflag.FlagSet {
	if at := slices.IndexFunc(o.Groups, func(group *pflag.FlagSet) bool { return group.Name() == title }); at >= 0 {
		return o.Groups[at]
	}
	group := pflag.NewFlagSet(title, pflag.ContinueOnError)
	group.SortFlags = false
	o.Groups = append(o.Groups, group)
	return group
}

// Runs reports whether --suites names the suite.
func (o *Options) Runs(name string) bool { return slices.Contains(o.Suites, name) }

// The kinds of objects that flags often name.
var (
	Secret        = schema.GroupKind{Kind: "Secret"}
	Service       = schema.GroupKind{Kind: "Service"}
	EndpointSlice = schema.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
)

// AlsoWatch keeps an object that a flag names in view under --watch-namespace.
func (o *Options) AlsoWatch(namespace string, kinds ...schema.GroupKind) {
	for _, kind := range kinds {
		if namespace != "" {
			o.Runtime.AlsoWatch[kind] = append(o.Runtime.AlsoWatch[kind], namespace)
		}
	}
}
