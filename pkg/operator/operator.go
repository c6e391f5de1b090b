// Package operator is the main function of a module that has a table of its own.
package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/signalbox-dev/signalbox/pkg/leader"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const leaseDuration = 15 * time.Second

// Operator is a generated package, and what its functions need.
type Operator struct {
	// Name is the field manager, the source of Events and the lease's name.
	Name        string
	Suites      []suite.Suite
	AddToScheme func(*runtime.Scheme) error
	// Flags, if set, adds the operator's own.
	Flags func(*flag.FlagSet)
	// Provide, if set, gives the runtime its settings, once the flags are parsed.
	Provide func(*suite.Runtime) error
}

// Main runs every suite until the process is told to stop, and exits with 1 after an error.
func (o Operator) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", o.Name, err)
		os.Exit(1)
	}
}

func (o Operator) run(ctx context.Context, args []string) error {
	flags, rules := flag.NewFlagSet(o.Name, flag.ExitOnError), clientcmd.NewDefaultClientConfigLoadingRules()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	namespaces := flags.String("watch-namespace", "", "Namespaces to watch, comma-separated. Empty is all.")
	leaseNamespace := flags.String("lease-namespace", "", "Namespace of the lease. Without one, run a single replica.")
	address := flags.String("health-address", "", "Where to serve /healthz, /readyz and /metrics. Empty is off.")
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
		Name: o.Name, Config: config, AddToScheme: o.AddToScheme, Log: zap.New(), Metrics: metrics,
		Namespaces: strings.FieldsFunc(*namespaces, func(r rune) bool { return r == ',' }),
	}
	log.SetLogger(options.Log)
	if *leaseNamespace != "" {
		options.Election = leader.Election{Namespace: *leaseNamespace, Name: o.Name, LeaseDuration: leaseDuration}
	}
	rt, err := suite.New(options)
	if err == nil && o.Provide != nil {
		err = o.Provide(rt)
	}
	if err != nil {
		return err
	}
	rows, err := suite.Select(o.Suites, suite.Names(o.Suites), nil)
	if err = errors.Join(err, rt.Setup(rows)); err != nil {
		return err
	}
	if *address != "" {
		rt.Go(func(ctx context.Context) error { return serveHealth(ctx, *address, rt, metrics) })
	}
	return rt.Run(ctx)
}

func serveHealth(ctx context.Context, address string, rt *suite.Runtime, metrics prometheus.Gatherer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--health-address: %w", err)
	}
	rt.Log.Info("Serving health and metrics", "address", listener.Addr().String())
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := rt.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
