// Package suitetest runs generated Derive and Provision rows in a unit test: objects
// in, and children, status and Events out. It needs no API server.
//
// The real reconcilers run on controller-runtime's fake client, in a [synctest]
// bubble. Each method of [Cluster] returns once they have nothing left to do, and
// time passes only in [Cluster.Step]. So a Provision row's service must be a fake in
// memory: a goroutine that waits on a socket keeps the bubble from settling.
//
// Nothing validates or defaults an object, and webhook rows are not called.
package suitetest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/testr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Options says what to run. The first three fields are those of an operator.Operator.
type Options struct {
	Suites      []suite.Suite
	AddToScheme func(*runtime.Scheme) error
	// Provide, if set, gives the runtime its settings.
	Provide func(*suite.Runtime) error
	// Now is the time at the start. It defaults to the earliest, midnight UTC on 1 January 2000.
	Now time.Time
}

// Run calls test with an empty cluster in which every suite is running. As in any
// bubble, test may call neither t.Run nor t.Parallel; call Run inside the subtest.
func Run(t *testing.T, options Options, test func(*testing.T, *Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if !options.Now.IsZero() && options.Now.Before(time.Now()) {
			t.Fatalf("Options.Now is %s; use a time from the year 2000 on", options.Now)
		}
		time.Sleep(time.Until(options.Now))
		cluster, mgr, err := newCluster(t, options)
		if err != nil {
			t.Fatalf("setting up the suites: %v", err)
		}
		ctx, stop := context.WithCancel(context.Background())
		stopped := make(chan error, 1)
		go func() { stopped <- mgr.Start(ctx) }()
		t.Cleanup(func() {
			stop()
			if err := <-stopped; err != nil {
				t.Errorf("running the suites: %v", err)
			}
		})
		synctest.Wait()
		test(t, cluster)
	})
}

func newCluster(t *testing.T, options Options) (*Cluster, manager.Manager, error) {
	if options.AddToScheme == nil || len(options.Suites) == 0 {
		return nil, nil, errors.New("set Options.Suites and Options.AddToScheme to those of the generated package")
	}
	api := &simulated.API{}
	rt, err := suite.New(suite.Options{Client: api, AddToScheme: options.AddToScheme, Log: testr.NewWithOptions(t, testr.Options{Verbosity: -1})})
	if err == nil && options.Provide != nil {
		err = options.Provide(rt)
	}
	if err != nil {
		return nil, nil, err
	}
	rows, err := suite.Select(options.Suites, suite.Names(options.Suites), nil)
	if err == nil {
		err = errors.Join(rt.Setup(rows), api.Connect(rt))
	}
	if err != nil {
		return nil, nil, err
	}
	// No informer is ever requested, so the manager never uses its config.
	mgr, err := manager.New(&rest.Config{}, manager.Options{
		Scheme: rt.Scheme, Logger: rt.Log, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, nil, err
	}
	return &Cluster{t: t, api: api}, mgr, rt.SetupWithManager(mgr)
}
