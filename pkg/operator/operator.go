// Package operator runs the generated suites of a module that has a table of its
// own: as its main function, or inside a manager that it already has.
package operator

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const leaseDuration = 15 * time.Second

// Operator is a generated package, and what its functions need.
type Operator struct {
	// Name is the field manager, the source of Events and the lease's name.
	Name        string
	Suites      []suite.Suite
	AddToScheme func(*runtime.Scheme) error
	// Namespaces limits what is watched; empty is all. Under Main it is the default of --watch-namespace.
	// Under SetupWithManager it must repeat the manager's Cache.DefaultNamespaces.
	Namespaces []string
	// Flags, if set, adds the operator's own to those of Main.
	Flags func(*flag.FlagSet)
	// Provide, if set, gives the runtime its settings, once the flags are parsed.
	Provide func(*suite.Runtime) error
}

// Main runs every suite in a manager of its own, until the process is told to stop. It exits with 1 after an error.
func (o Operator) Main() {
	if err := o.run(signals.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", o.Name, err)
		os.Exit(1)
	}
}

func (o Operator) run(ctx context.Context, args []string) error {
	flags, rules := flag.NewFlagSet(o.Name, flag.ExitOnError), clientcmd.NewDefaultClientConfigLoadingRules()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	namespaces := flags.String("watch-namespace", strings.Join(o.Namespaces, ","), "Namespaces to watch, comma-separated. Empty is all.")
	leaseNamespace := flags.String("lease-namespace", "", "Namespace of the lease. Without one, run a single replica.")
	address := flags.String("health-address", "", "Where to serve /healthz, /readyz and /metrics. Empty is off.")
	var webhooks serve.Webhooks
	if o.hasWebhooks() {
		webhooks.BindFlags(flags)
	}
	if o.Flags != nil {
		o.Flags(flags)
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig: %w", err)
	}

	metrics := prometheus.NewRegistry()
	options := suite.Options{
		Config: config, Log: zap.New(), Metrics: metrics,
		Namespaces: strings.FieldsFunc(*namespaces, func(r rune) bool { return r == ',' }),
	}
	log.SetLogger(options.Log)
	if *leaseNamespace != "" {
		options.Election = leader.Election{Namespace: *leaseNamespace, Name: o.Name, LeaseDuration: leaseDuration}
	}
	rt, err := o.newRuntime(options)
	if err != nil {
		return err
	}
	server, bound, err := webhooks.NewServer(rt.Webhooks)
	if err != nil {
		return err
	}
	mgr, err := rt.NewManager(server)
	if err != nil {
		return err
	}
	if !serve.IsOff(*address) {
		mux := serve.Probes(rt.Watches, rt.Ready)
		mux.Handle("/metrics", serve.Metrics(metrics))
		listener, err := serve.Listen(mgr, "health", *address, mux, nil)
		if err != nil {
			return fmt.Errorf("--health-address: %w", err)
		}
		rt.Log.Info("Serving health and metrics", "address", listener.Addr().String())
	}
	if server != nil {
		rt.Log.Info("Serving webhooks", "address", bound)
	}
	return mgr.Start(ctx)
}

func (o Operator) hasWebhooks() bool {
	return slices.ContainsFunc(o.Suites, func(s suite.Suite) bool {
		return slices.ContainsFunc(s.Rows, func(row suite.Row) bool { return row.Shape == suite.Validate || row.Shape == suite.Default })
	})
}

// newRuntime returns a runtime with the settings provided and every suite set up.
func (o Operator) newRuntime(options suite.Options) (*suite.Runtime, error) {
	options.Name, options.AddToScheme = o.Name, o.AddToScheme
	rt, err := suite.New(options)
	if err == nil && o.Provide != nil {
		err = o.Provide(rt)
	}
	if err != nil {
		return nil, err
	}
	rows, err := suite.Select(o.Suites, suite.Names(o.Suites), nil)
	if err != nil {
		return nil, err
	}
	return rt, rt.Setup(rows)
}
