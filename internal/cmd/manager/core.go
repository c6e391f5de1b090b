package manager

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/version"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// core is what a Manager and an Offline share: the runtime, with its rows and its data plane.
type core struct {
	*options
	env     Environment
	metrics *prometheus.Registry
	rows    []suite.Row

	// The rest is nil until the flags have been completed.
	rt     *suite.Runtime
	engine *mirror.Engine
	model  anyModel
	// server is nil unless this process takes traffic itself.
	server server
}

func newCore(o *options, env Environment, offline bool) (*core, error) {
	env.Log, env.Stdout = cmp.Or(env.Log, io.Discard), cmp.Or(env.Stdout, io.Discard)
	c := &core{options: o, env: env, metrics: prometheus.NewRegistry()}
	o.Offline, o.Dial, o.alb.Connect, o.builtin.core, o.kong.core = offline, env.Dial, env.AWS, c, c
	o.RefreshStatus = func(id report.ID) { c.engine.RefreshStatus(id) }
	logging := o.zap
	logging.DestWriter = env.Log
	if logging.StacktraceLevel == nil {
		logging.StacktraceLevel = zapcore.PanicLevel // An error here is the cluster's or a user's, not a bug.
	}
	c.Log = zap.New(zap.UseFlagOptions(&logging))
	var err error
	c.rows, err = suite.Select(generated.Suites, o.Suites, o.disabledKinds)
	if err != nil {
		return nil, err
	}
	c.Runtime = suite.Options{
		Name: o.Installation.Qualify(Name), Config: env.RESTConfig, AddToScheme: generated.AddToScheme, Log: c.Log, Metrics: c.metrics,
		Client: env.client, Namespaces: o.watchNamespaces, AlsoWatch: map[schema.GroupKind][]string{},
	}
	if o.LeaderElect {
		c.Runtime.Election = leader.Election{Namespace: o.RuntimeNamespace, Name: o.LeaseName, LeaseDuration: o.leaseDuration}
	}
	for _, flags := range o.all {
		if err := flags.Complete(&o.Options); err != nil {
			return nil, err
		}
	}
	if env.RESTConfig == nil && !offline {
		c.Runtime.Config, err = LoadKubeconfig(o.kubeconfig)
		if err != nil {
			return nil, err
		}
	}
	c.rt, err = suite.New(c.Runtime)
	if err != nil {
		return nil, err
	}
	for _, flags := range o.all {
		if err := flags.Provide(c.rt, &o.Options); err != nil {
			return nil, err
		}
	}
	return c, c.rt.Setup(c.rows)
}

// LoadKubeconfig reads the file or, for "", does the usual search.
func LoadKubeconfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = path, false
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured; set --kubeconfig or KUBECONFIG, or run in a pod")
	case err != nil:
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.UserAgent = "signalbox/" + version.String()
	return config, nil
}
