// Package controlplane runs a real Kubernetes API server and etcd on loopback,
// with RBAC on and no nodes.
package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	etcd              = "etcd"

	// Generous, for a machine that is compiling at the same time.
	timeout      = 2 * time.Minute
	pollInterval = 25 * time.Millisecond
)

// Options configure a control plane. The zero value is the usual one.
type Options struct {
	// Assets is the folder with the programs. The default is Assets("").
	Assets string
	// CRDs are files and folders of CustomResourceDefinitions to install.
	CRDs []string
	// APIServerFlags add to or replace the API server's flags. Names have no leading dashes.
	APIServerFlags map[string]string
	// Controllers, when set, are run by a kube-controller-manager, such as
	// "garbagecollector", "deployment", "replicaset" or "endpointslice".
	Controllers []string
	// AddToScheme teaches Client more than the built-in kinds.
	AddToScheme []func(*runtime.Scheme) error
}

// ControlPlane is a running API server.
type ControlPlane struct {
	// Config, Client and the file Kubeconfig act as an administrator.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// Assets is the folder with the programs, kubectl among them.
	Assets string

	env        *envtest.Environment
	supervisor *supervisor
}

// Start starts a control plane. Its processes and files go at Stop, or when this process ends in any way.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	// Left unset, controller-runtime's logger prints a stack trace after 30 seconds.
	ctrllog.SetLogger(logr.Discard())
	if opts.Assets == "" {
		var err error
		opts.Assets, err = Assets("")
		if err != nil {
			return nil, err
		}
	}
	// envtest picks ports before it binds them, so another process can take one first.
	var errs []error
	for range 3 {
		supervisor, err := newSupervisor(opts.Assets)
		if err != nil {
			return nil, err
		}
		c := &ControlPlane{Assets: opts.Assets, supervisor: supervisor}
		if err := c.startServers(opts.APIServerFlags); err != nil {
			errs = append(errs, fmt.Errorf("starting the control plane: %w\n%s", err, supervisor.logTail()))
			c.Stop()
			continue
		}
		if err := c.setUp(ctx, opts); err != nil {
			c.Stop()
			return nil, err
		}
		return c, nil
	}
	return nil, errors.Join(errs...)
}

func (c *ControlPlane) startServers(flags map[string]string) error {
	s := c.supervisor
	c.env = &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: timeout,
		ControlPlaneStopTimeout:  timeout,
	}
	c.env.ControlPlane.KubectlPath = filepath.Join(c.Assets, "kubectl")
	c.env.ControlPlane.Etcd = &envtest.Etcd{Path: s.path(etcd), DataDir: s.path("data"), Out: s.log, Err: s.log}

	server := c.env.ControlPlane.GetAPIServer()
	// With a folder of our own, certificates and tokens outlive a restart.
	server.Path, server.CertDir, server.Out, server.Err = s.path(apiServer), s.dir, s.log, s.log
	server.Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		// Without it the server needs a default route. Nothing is sent to this address.
		Set("advertise-address", "192.0.2.1")
	for name, value := range flags {
		server.Configure().Set(name, value)
	}

	var err error
	c.Config, err = c.env.Start()
	return err
}

func (c *ControlPlane) setUp(ctx context.Context, opts Options) error {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)
	builder.Register(opts.AddToScheme...)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	c.Config.WarningHandler = rest.NoWarnings{}
	var err error
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config)
	if err != nil {
		return err
	}
	if err := c.InstallCRDs(ctx, opts.CRDs...); err != nil {
		return err
	}
	if len(opts.Controllers) == 0 {
		return nil
	}
	return c.supervisor.start(controllerManager,
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(opts.Controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000")
}

// Stop ends the control plane and removes its files.
func (c *ControlPlane) Stop() {
	c.supervisor.close()
}

// EtcdURL is where etcd takes its clients' calls.
func (c *ControlPlane) EtcdURL() string { return c.env.ControlPlane.Etcd.URL.String() }

// StopAPIServer kills the API server, as a crash would. etcd keeps its data.
func (c *ControlPlane) StopAPIServer() {
	c.supervisor.kill(apiServer)
	// Waits for the exit. It can only fail by finding the process gone.
	_ = c.env.ControlPlane.APIServer.Stop()
}

// StartAPIServer brings a stopped API server back at the same address, with the same credentials.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	if err := c.env.ControlPlane.APIServer.Start(); err != nil {
		return fmt.Errorf("restarting the API server: %w\n%s", err, c.supervisor.logTail())
	}
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	return poll(ctx, "the API server to be ready", func(ctx context.Context) error {
		return clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// Kubectl runs kubectl as an administrator and returns its standard output.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(c.Assets, "kubectl"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.supervisor.path("cache"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}

func poll(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, errors.Join(last, err))
	}
	return nil
}
