package manager

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Offline is a manager whose store is filled by hand: the same rows, model and
// data plane, with no API server and no socket.
type Offline struct {
	*core
	offered bool
}

// anyModel is a routetable.Model of any data plane.
type anyModel interface {
	Outcome(id report.ID) (served bool, findings []report.Finding)
	OwnerOf(host string) string
	Configs(yield func(*report.Object, *routing.Config) bool)
}

// OfflineFlags are the manager's flags, for another command to take.
type OfflineFlags struct{ options *options }

// NewOfflineFlags returns them at their defaults.
func NewOfflineFlags() OfflineFlags { return OfflineFlags{newOptions()} }

// AddTo adds every flag, so that a Deployment's arguments can be pasted. Help shows just the named ones.
func (f OfflineFlags) AddTo(flags *pflag.FlagSet, shown ...string) {
	f.options.FlagSet.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(shown, flag.Name)
		flags.AddFlag(flag)
	})
}

// Kubeconfig loads the cluster that --kubeconfig names.
func (f OfflineFlags) Kubeconfig() (*rest.Config, error) {
	if err := f.options.readEnvironment(); err != nil {
		return nil, err
	}
	return LoadKubeconfig(f.options.kubeconfig)
}

// ClusterName is the name of that kubeconfig's current context.
func (f OfflineFlags) ClusterName() string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.options.kubeconfig
	config, err := rules.Load()
	if err != nil || config.CurrentContext == "" {
		return "that this ran in"
	}
	return config.CurrentContext
}

// Open builds the manager from the parsed flags. cluster is needed only for [Offline.Load].
func (f OfflineFlags) Open(cluster *rest.Config) (*Offline, error) {
	f.options.LeaderElect = false
	if err := f.options.complete(); err != nil {
		return nil, err
	}
	c, err := newCore(f.options, Environment{RESTConfig: cluster}, true)
	if err != nil {
		return nil, err
	}
	if c.engine == nil {
		return nil, errors.New("--suites names no suite that routes traffic")
	}
	return &Offline{core: c}, nil
}

// Load fills the store from the cluster, as a starting replica would, and writes nothing.
func (o *Offline) Load(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	applied := false
	o.engine.OnApplied(func() { applied = true })
	watching := make(chan error, 1)
	go func() { watching <- o.rt.Watch(ctx) }()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for o.engine.Settle(); !applied && ctx.Err() == nil && len(watching) == 0; o.engine.Settle() {
		<-ticker.C
	}
	stop()
	return errors.Join(<-watching, o.rt.Ready())
}

// Runtime gives access to the store and the scheme.
func (o *Offline) Runtime() *suite.Runtime { return o.rt }

// Rows lists the rows that run.
func (o *Offline) Rows() []suite.Row { return o.rt.Rows }

// Offer stores an object, and reports whether any row takes its kind.
func (o *Offline) Offer(object runtime.Object) bool { return o.rt.Watches.Offer(object) }

// Settle translates and publishes all that has been offered.
func (o *Offline) Settle() {
	if !o.offered {
		o.offered = true
		o.rt.Watches.FinishOffers()
	}
	o.engine.Settle()
}

// Findings says what is wrong with an object.
func (o *Offline) Findings(id report.ID) []report.Finding {
	_, findings := o.model.Outcome(id)
	return findings
}

// Configs yields what each object that is ours translates to.
func (o *Offline) Configs() iter.Seq2[*report.Object, *routing.Config] { return o.model.Configs }

// OwnerOf returns the namespace that a public host belongs to, or "".
func (o *Offline) OwnerOf(host string) string { return o.model.OwnerOf(host) }

// Candidates is [routetable.Model.Candidates], for the built-in proxy.
func (o *Offline) Candidates(r *routing.Request, winner *routetable.RouteEntry[*proxy.Program]) []routetable.Candidate[*proxy.Program] {
	return o.builtin.model.Candidates(r, winner)
}

// Proxy returns the built-in proxy and its table, or nils for another data plane.
func (o *Offline) Proxy() (*proxy.Proxy, *proxy.Table) {
	builtin := &o.builtin
	return builtin.proxy, builtin.table
}
