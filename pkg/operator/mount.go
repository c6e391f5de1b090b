package operator

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// SetupWithManager adds every suite to a manager that has yet to start, beside its other
// controllers. They share its cache, webhook server, /readyz and metrics, and write only while it leads.
func (o Operator) SetupWithManager(mgr manager.Manager) error {
	own := prometheus.NewRegistry()
	rt, err := o.newRuntime(suite.Options{
		Config: mgr.GetConfig(), HTTPClient: mgr.GetHTTPClient(), Log: mgr.GetLogger().WithName(o.Name), Metrics: own,
	}, selection{namespaces: o.Namespaces})
	if err != nil {
		return err
	}
	// The label tells apart several tables in one manager.
	if err := prometheus.WrapRegistererWith(prometheus.Labels{"operator": rt.Name}, metrics.Registry).Register(own); err != nil {
		return fmt.Errorf("this process already has an operator named %q; give each its own Name: %w", rt.Name, err)
	}
	rt.SetupWebhooksWithManager(mgr)
	if err := mgr.AddReadyzCheck(rt.Name, func(*http.Request) error { return rt.Ready() }); err != nil {
		return err
	}
	return rt.SetupWithManager(mgr)
}
