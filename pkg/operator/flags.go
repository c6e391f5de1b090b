package operator

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// list is a flag whose value is comma-separated.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(value string) error {
	*l = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}

// parse reads the operator's own flags, and those that bind adds.
func (o Operator) parse(command string, args []string, bind func(Operator, *flag.FlagSet)) error {
	flags, standard := flag.NewFlagSet(command, flag.ExitOnError), flag.NewFlagSet(command, flag.ExitOnError)
	if o.Flags != nil {
		o.Flags(flags)
	}
	bind(o, standard)
	standard.VisitAll(func(f *flag.Flag) {
		if flags.Lookup(f.Name) == nil {
			flags.Var(f.Value, f.Name, f.Usage)
		}
	})
	flags.Usage = func() {
		_, _ = fmt.Fprintf(flags.Output(), "Usage:\n  %[1]s [FLAG]...\n  %[1]s render -f PATH [FLAG]...\n\nFlags of %[2]s:\n", o.Name, command)
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; the only command is render, which comes first and takes each path after its own -f", flags.Arg(0))
	}
	return nil
}

// commonFlags are those of both Main and Render.
type commonFlags struct {
	selection
	kubeconfig string
}

func (f *commonFlags) bind(o Operator, flags *flag.FlagSet) {
	f.namespaces = o.Namespaces
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	flags.Var(&f.namespaces, "watch-namespace", "Namespaces to watch, comma-separated. Empty is all.")
	flags.Var(&f.suites, "suites", "Suites to run, comma-separated. Empty is all: "+strings.Join(suite.Names(o.Suites), ", ")+".")
	flags.Var(&f.disabledKinds, "disable-kinds", "Rows to switch off, comma-separated: Kind, Kind.group or suite/Kind.")
}

func (f *commonFlags) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}

type managerFlags struct {
	commonFlags
	leaderElect                                 bool
	leaseNamespace, leaseName                   string
	healthAddress, probeAddress, metricsAddress string
	webhooks                                    serve.Webhooks
}

func (f *managerFlags) bind(o Operator, flags *flag.FlagSet) {
	f.commonFlags.bind(o, flags)
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "Write only while holding a lease. Without it, run a single replica.")
	flags.StringVar(&f.leaseNamespace, "lease-namespace", "", "Namespace of the lease, by default the pod's. It implies --leader-elect.")
	flags.StringVar(&f.leaseName, "leader-election-id", o.Name, "Name of the lease.")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", "", "Where to serve /healthz and /readyz. Empty is off.")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", "", "Where to serve /metrics. Empty is off.")
	flags.StringVar(&f.healthAddress, "health-address", "", "Where to serve all three on one port. Empty is off.")
	if o.hasRow(suite.Validate, suite.Default, suite.Convert) {
		f.webhooks.BindFlags(flags)
	}
	if !o.hasRow(suite.Provision) {
		return
	}
	// Zero leaves what the operator provides, or else the default.
	s, defaults := &provision.Settings{}, provision.Defaults()
	f.provision = s
	flags.DurationVar(&s.DriftPeriod, "drift-period", 0, fmt.Sprintf("How often remote resources are checked for edits, and orphans are looked for. (default %s)", defaults.DriftPeriod))
	flags.DurationVar(&s.OrphanGrace, "orphan-grace", 0, fmt.Sprintf("How long a remote resource must have had no object before it is deleted. (default %s)", defaults.OrphanGrace))
	flags.IntVar(&s.OrphanLimit, "orphan-limit", 0, fmt.Sprintf("The most orphans of one kind that are deleted in one drift period. (default %d)", defaults.OrphanLimit))
	flags.BoolVar(&s.KeepOrphans, "keep-orphans", false, "Log orphans and do not delete them.")
	flags.BoolVar(&s.DryRun, "dry-run", false, "Have Provision rows write nothing but Events, and set Request.DryRun.")
	refuseUnlessPositive(flags, "drift-period", "orphan-grace", "orphan-limit")
}

// positive is a number or a duration that must be above zero.
type positive struct{ flag.Value }

func (p positive) String() string { return "" }

func (p positive) Set(text string) error {
	if err := p.Value.Set(text); err != nil {
		return err
	}
	if value := p.Value.String(); value == "0" || value == "0s" || strings.HasPrefix(value, "-") {
		return errors.New("it must be above zero; to delete no orphan, use --keep-orphans")
	}
	return nil
}

func refuseUnlessPositive(flags *flag.FlagSet, names ...string) {
	for _, name := range names {
		f := flags.Lookup(name)
		f.Value = positive{f.Value}
	}
}

func (f *managerFlags) check(o Operator) error {
	rows, err := f.rows(o)
	if err != nil {
		return err
	}
	derives := slices.ContainsFunc(rows, func(row suite.Row) bool { return row.Shape == suite.Derive })
	if f.provision != nil && f.provision.DryRun && derives {
		return errors.New("--dry-run holds only for Provision rows; switch the Derive rows off with --suites or --disable-kinds, and preview them with render")
	}
	return nil
}

// withFlags returns the provided settings, with those that flags have set in their place.
func withFlags(provided, flags provision.Settings) provision.Settings {
	provided.DriftPeriod = cmp.Or(flags.DriftPeriod, provided.DriftPeriod)
	provided.OrphanGrace = cmp.Or(flags.OrphanGrace, provided.OrphanGrace)
	provided.OrphanLimit = cmp.Or(flags.OrphanLimit, provided.OrphanLimit)
	provided.KeepOrphans = flags.KeepOrphans || provided.KeepOrphans
	provided.DryRun = flags.DryRun || provided.DryRun
	return provided
}
