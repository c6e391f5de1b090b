package manager

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
	"github.com/signalbox-dev/signalbox/internal/suites/alb"
	"github.com/signalbox-dev/signalbox/internal/suites/approuting"
	"github.com/signalbox-dev/signalbox/internal/suites/gatewayservices"
	"github.com/signalbox-dev/signalbox/internal/suites/knative"
	"github.com/signalbox-dev/signalbox/internal/suites/kong"
	"github.com/signalbox-dev/signalbox/internal/suites/netbird"
	"github.com/signalbox-dev/signalbox/internal/suites/networkpolicy"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// Name is that of the lease, the field manager and the source of Events, before the installation's is added.
const Name = "signalbox"

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// options are the flags that concern every suite.
type options struct {
	setup.Options
	kubeconfig      string
	disabledKinds   []string
	watchNamespaces []string

	leaseDuration time.Duration

	shutdownDelay   time.Duration
	shutdownTimeout time.Duration

	endpoints endpointOptions
	webhooks  serve.Webhooks
	zap       zap.Options

	dataPlane dataPlaneFlag
	builtin   builtinPlane
	kong      kongPlane
	alb       alb.Flags
	// all has the flags of every suite and data plane.
	all []setup.Flags
}

func newOptions() *options {
	o := &options{Options: setup.Options{FlagSet: pflag.NewFlagSet("manager", pflag.ContinueOnError)}}
	// They are called, and shown in --help, in this order.
	o.all = []setup.Flags{
		&o.Routing, &o.dataPlane, &costly.Flags{}, &nginx.Flags{}, &o.builtin, &kong.Flags{}, &o.kong, &knative.Flags{}, &gatewayservices.Flags{},
		&approuting.Flags{}, &networkpolicy.Flags{}, &setup.ProvisionFlags{}, &o.alb, &netbird.Flags{},
	}
	fs := o.Group("Cluster and suites")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	fs.StringSliceVar(&o.Suites, "suites", []string{"ingress", "kong", "knative", "gateway"}, "Suites to run, from "+strings.Join(suite.Names(generated.Suites), ", ")+".")
	fs.Var(&o.Installation, "installation", "Sets this installation apart from others in the cluster. Its controller names end in /NAME, and its default class and lease are signalbox-NAME.")
	fs.StringSliceVar(&o.disabledKinds, "disable-kinds", nil, "Rows to switch off, each as Kind, Kind.group or suite/Kind.")
	fs.StringSliceVar(&o.watchNamespaces, "watch-namespace", nil, "Namespaces to watch. Empty is all.")
	fs.Var(&o.Trusted, "trusted-namespaces", "Namespaces that may add to other namespaces' hosts and ALB groups or share their Key Vault certificates, and whose KongConsumers count on their routes. * is all.")
	fs.StringVar(&o.RuntimeNamespace, "runtime-namespace", "", "Namespace of the lease and of the manager's own objects. Empty is the pod's.")
	fs.StringVar(&o.ClusterName, "cluster-name", "kubernetes", "Marks remote resources as this installation's.")

	fs = o.Group("Replicas and shutdown")
	fs.BoolVar(&o.LeaderElect, "leader-elect", false, "Let only one replica write. All of them serve.")
	fs.StringVar(&o.LeaseName, "leader-election-id", Name, "Name of the lease.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long the others wait for a silent leader.")
	fs.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "How long to stay ready and keep accepting after SIGTERM, while load balancers catch up.")
	fs.DurationVar(&o.shutdownTimeout, "shutdown-timeout", 30*time.Second, "How long open requests then have to finish.")

	for _, flags := range o.all {
		flags.BindFlags(&o.Options)
	}
	o.webhooks.BindFlags(o.Group("Admission webhooks"))
	o.endpoints.bindFlags(o.Group("Health, metrics and profiles"))
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	o.zap.BindFlags(logging)
	o.Group("Logging").AddGoFlagSet(logging)

	o.FlagSet.SetOutput(io.Discard)
	o.FlagSet.Usage = func() {}
	for _, group := range o.Groups {
		o.FlagSet.AddFlagSet(group)
	}
	return o
}

func (o *options) parse(args []string) error {
	if err := o.FlagSet.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; see signalbox manager --help", err)
	}
	if o.FlagSet.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; flags start with --", o.FlagSet.Arg(0))
	}
	return o.complete()
}

// complete fills in what the command line left out, and checks the whole.
func (o *options) complete() error {
	if err := o.readEnvironment(); err != nil {
		return err
	}
	if o.RuntimeNamespace == "" {
		own, _ := os.ReadFile(namespaceFile) // Absent outside a pod.
		o.RuntimeNamespace = strings.TrimSpace(string(own))
	}
	if !o.FlagSet.Changed("leader-election-id") {
		o.LeaseName = o.Installation.Qualify(Name)
	}
	return o.validate()
}

func (o *options) readEnvironment() (err error) {
	o.FlagSet.VisitAll(func(f *pflag.Flag) {
		name := "SIGNALBOX_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value, ok := os.LookupEnv(name); ok && !f.Changed && err == nil {
			if setErr := o.FlagSet.Set(f.Name, value); setErr != nil {
				err = fmt.Errorf("%s: %w", name, setErr)
			}
		}
	})
	return err
}

func (o *options) validate() error {
	for _, namespace := range o.watchNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--watch-namespace: %q is not a namespace's name; separate names with commas", namespace)
		}
	}
	switch {
	case len(o.Suites) == 0:
		return errors.New("--suites is empty; name at least one suite")
	case o.LeaderElect && o.RuntimeNamespace == "":
		return errors.New("--leader-elect needs a namespace for the lease; outside a pod, set --runtime-namespace")
	case o.LeaderElect && len(validation.IsDNS1123Subdomain(o.LeaseName)) > 0:
		return fmt.Errorf("--leader-election-id: %q cannot name a lease; use lower-case letters, digits, hyphens and dots", o.LeaseName)
	case o.leaseDuration < time.Second:
		return errors.New("--leader-elect-lease-duration must be at least 1s")
	case o.shutdownDelay < 0 || o.shutdownTimeout < 0:
		return errors.New("--shutdown-delay and --shutdown-timeout cannot be negative")
	}
	return nil
}
