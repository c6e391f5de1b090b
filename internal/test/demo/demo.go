package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

const (
	logFile          = "bin/demo.log"
	publishedAddress = "192.0.2.10"
	anyPort          = "127.0.0.1:0"
)

type demo struct {
	plane   *controlplane.ControlPlane
	network *pods.Network
	manager *manager.Manager
	client  traffic.Client
	flags   []string

	managerDone     chan struct{}
	managerErr      error
	stops           []func()
	checked, failed int
}

func (d *demo) atStop(stop func()) { d.stops = append(d.stops, stop) }

func (d *demo) stop() {
	for _, stop := range slices.Backward(d.stops) {
		stop()
	}
}

func (d *demo) start(ctx context.Context) error {
	fmt.Println("Starting a Kubernetes API server and etcd.")
	var err error
	d.plane, err = controlplane.Start(ctx, controlplane.Options{AddToScheme: []func(*runtime.Scheme) error{generated.AddToScheme}})
	if err != nil {
		return err
	}
	d.atStop(d.plane.Stop)
	d.network = pods.NewNetwork()
	d.atStop(d.network.Close)

	fmt.Println("Applying config/samples, with simulated pods behind its Services.")
	var suites []string
	for _, s := range scenarios {
		if err := d.install(ctx, s); err != nil {
			return fmt.Errorf("preparing config/samples/%s: %w", s.samples, err)
		}
		suites = append(suites, s.suites...)
	}
	d.background(ctx, newPodRunner(d.plane.Client, d.network).run)

	slices.Sort(suites)
	suites = slices.Compact(suites)
	fmt.Printf("Starting the manager under the generated roles of: %s.\n", strings.Join(suites, ", "))
	return d.startManager(ctx, suites)
}

func (d *demo) install(ctx context.Context, s scenario) error {
	if s.crds != nil {
		paths, err := s.crds()
		if err != nil {
			return err
		}
		if err := d.plane.InstallCRDs(ctx, paths...); err != nil {
			return err
		}
	}
	if err := d.plane.ApplyFiles(ctx, metav1.NamespaceDefault, controlplane.RepoPath("config/samples", s.samples)); err != nil {
		return err
	}
	d.flags = append(d.flags, s.flags...)
	if s.prepare == nil {
		return nil
	}
	return s.prepare(ctx, d)
}

// background runs work until the demo stops. An interrupt does not end it, so that things stop in order.
func (d *demo) background(ctx context.Context, work func(context.Context)) chan struct{} {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	d.atStop(func() {
		cancel()
		<-done
	})
	return done
}

func (d *demo) startManager(ctx context.Context, suites []string) error {
	config, err := d.plane.SuiteConfig(ctx, suites...)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(controlplane.RepoPath(logFile)), 0o755); err != nil {
		return err
	}
	log, err := os.Create(controlplane.RepoPath(logFile))
	if err != nil {
		return err
	}
	d.atStop(func() { _ = log.Close() })

	args := append([]string{
		"--suites=" + strings.Join(suites, ","),
		"--http-address=" + anyPort, "--https-address=" + anyPort, "--cluster-local-address=" + anyPort,
		"--health-probe-bind-address=" + anyPort,
		"--publish-address=" + publishedAddress, "--runtime-namespace=" + metav1.NamespaceDefault,
		"--access-log", "--shutdown-delay=0s", "--shutdown-timeout=2s",
	}, d.flags...)
	d.manager, err = manager.New(args, manager.Environment{
		RESTConfig: config, Dial: d.network.Dial, Resolve: d.network.Resolve, Log: log, Stdout: log,
	})
	if err != nil {
		return err
	}
	addresses := d.manager.Addresses()
	d.client = traffic.Client{HTTP: addresses.HTTP, HTTPS: addresses.HTTPS}
	d.managerDone = d.background(ctx, func(ctx context.Context) { d.managerErr = d.manager.Run(ctx) })

	err = poll(ctx, time.Minute, func() error {
		response, err := traffic.Client{HTTP: addresses.Health}.Do(ctx, "http://manager/readyz")
		if err != nil {
			return err
		}
		return traffic.Status(http.StatusOK)(response)
	})
	if err != nil {
		return fmt.Errorf("the manager is not ready (its log is %s): %w", logFile, err)
	}
	return nil
}
