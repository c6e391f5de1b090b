// Package operator runs the generated suites of a module that has a table of its
// own: as its main function, or inside a manager that it already has.
package operator

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
	"github.com/signalbox-dev/signalbox/pkg/provision"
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
	// Flags, if set, adds the operator's own to those of Main and Render. One of the same name replaces theirs.
	Flags func(*flag.FlagSet)
	// Provide, if set, gives the runtime its settings, once the flags are parsed.
	Provide func(*suite.Runtime) error
}

// Main runs every suite in a manager of its own, until the process is told to stop. It exits with 1 after an error.
//
// With the argument "render" it calls [Operator.Render] instead, and exits with 1 if that is not clean, or 2 after an error.
func (o Operator) Main() {
	ctx, args := signals.SetupSignalHandler(), os.Args[1:]
	if len(args) == 0 || args[0] != "render" {
		o.exitAfter(o.run(ctx, args), 1)
		return
	}
	log.SetLogger(logr.Discard())
	clean, err := o.Render(ctx, args[1:], os.Stdin, os.Stdout, os.Stderr)
	o.exitAfter(err, 2)
	if !clean {
		os.Exit(1)
	}
}

func (o Operator) exitAfter(err error, code int) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", o.Name, err)
		os.Exit(code)
	}
}

func (o Operator) run(ctx context.Context, args []string) error {
	var f managerFlags
	if err := o.parse(o.Name, args, f.bind); err != nil {
		return err
	}
	if err := f.check(o); err != nil {
		return err
	}
	kubeconfig := f.clientConfig()
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig: %w", err)
	}

	metrics := prometheus.NewRegistry()
	options := suite.Options{Config: config, Log: zap.New(), Metrics: metrics}
	log.SetLogger(options.Log)
	if f.leaderElect && f.leaseNamespace == "" {
		f.leaseNamespace, _, err = kubeconfig.Namespace()
		if err != nil {
			return fmt.Errorf("cannot tell where to keep the lease: %w; set --lease-namespace", err)
		}
	}
	if f.leaseNamespace != "" {
		options.Election = leader.Election{Namespace: f.leaseNamespace, Name: f.leaseName, LeaseDuration: leaseDuration}
	}
	rt, err := o.newRuntime(options, f.selection)
	if err != nil {
		return err
	}
	server, bound, err := f.webhooks.NewServer(rt.Webhooks)
	if err != nil {
		return err
	}
	mgr, err := rt.NewManager(server)
	if err != nil {
		return err
	}
	if err := f.listen(mgr, rt, metrics); err != nil {
		return err
	}
	if server != nil {
		rt.Log.Info("Serving webhooks", "address", bound)
	}
	return mgr.Start(ctx)
}

func (f *managerFlags) listen(mgr manager.Manager, rt *suite.Runtime, metrics prometheus.Gatherer) error {
	both, onlyMetrics := serve.Probes(rt.Watches, rt.Ready), http.NewServeMux()
	both.Handle("/metrics", serve.Metrics(metrics))
	onlyMetrics.Handle("/metrics", serve.Metrics(metrics))
	for _, server := range []struct {
		flag, address string
		handler       http.Handler
	}{
		{flag: "health-address", address: f.healthAddress, handler: both},
		{flag: "health-probe-bind-address", address: f.probeAddress, handler: serve.Probes(rt.Watches, rt.Ready)},
		{flag: "metrics-bind-address", address: f.metricsAddress, handler: onlyMetrics},
	} {
		if serve.IsOff(server.address) {
			continue
		}
		listener, err := serve.Listen(mgr, server.flag, server.address, server.handler, nil)
		if err != nil {
			return fmt.Errorf("--%s: %w", server.flag, err)
		}
		rt.Log.Info("Listening", server.flag, listener.Addr().String())
	}
	return nil
}

func (o Operator) hasRow(shapes ...suite.Shape) bool {
	return slices.ContainsFunc(o.Suites, func(s suite.Suite) bool {
		return slices.ContainsFunc(s.Rows, func(row suite.Row) bool { return slices.Contains(shapes, row.Shape) })
	})
}

// selection says which rows run, and where. The zero value is every row, everywhere.
type selection struct {
	namespaces, suites, disabledKinds list
	// provision is nil unless flags set it.
	provision *provision.Settings
}

func (s selection) rows(o Operator) ([]suite.Row, error) {
	if len(s.suites) == 0 {
		return suite.Select(o.Suites, suite.Names(o.Suites), s.disabledKinds)
	}
	return suite.Select(o.Suites, s.suites, s.disabledKinds)
}

// newRuntime returns a runtime with the settings provided and the chosen rows set up.
func (o Operator) newRuntime(options suite.Options, chosen selection) (*suite.Runtime, error) {
	options.Name, options.AddToScheme, options.Namespaces = o.Name, o.AddToScheme, chosen.namespaces
	rt, err := suite.New(options)
	if err != nil {
		return nil, err
	}
	if o.Provide != nil {
		if err := o.Provide(rt); err != nil {
			return nil, err
		}
	}
	if chosen.provision != nil {
		suite.Provide(rt, withFlags(suite.OptionalSetting[provision.Settings](rt), *chosen.provision))
	}
	rows, err := chosen.rows(o)
	if err != nil {
		return nil, err
	}
	return rt, rt.Setup(rows)
}
