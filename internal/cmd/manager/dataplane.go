package manager

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/internal/tenancy/hostkeeper"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// dataPlaneFlag is --dataplane.
type dataPlaneFlag struct{ name string }

func (f *dataPlaneFlag) BindFlags(o *setup.Options) {
	o.Group(setup.RoutingGroup).StringVar(&f.name, "dataplane", builtinDataPlane, "What serves the traffic: builtin or kong.")
}

func (f *dataPlaneFlag) Complete(*setup.Options) error {
	if f.name != builtinDataPlane && f.name != kongDataPlane {
		return fmt.Errorf("--dataplane: %q is unknown; use builtin or kong", f.name)
	}
	return nil
}

func (*dataPlaneFlag) Provide(*suite.Runtime, *setup.Options) error { return nil }

// uses reports whether --dataplane has that value, and a row needs a data plane.
func (c *core) uses(name string) bool {
	return c.dataPlane.name == name && slices.ContainsFunc(c.rows, func(row suite.Row) bool { return row.Shape == suite.Route || row.Shape == suite.Global })
}

// server takes traffic, and is stopped last.
type server interface {
	Listen() error
	Serve() error
	DisableKeepAlives()
	Shutdown(ctx context.Context) error
}

// previewTimeout is for a model that is busy with its first list.
const previewTimeout = 2 * time.Second

// attach makes a data plane the target of every Route row.
func attach[P any](c *core, table *routetable.Table[P], plane routetable.DataPlane[P]) *routetable.Model[P] {
	model := routetable.NewModel(table, plane, c.Model)
	c.model, c.engine = model, mirror.NewEngine[routetable.Output](c.rt, model)
	c.keepHosts(model)
	suite.Provide[routing.Counter](c.rt, table)
	suite.Provide(c.rt, routing.Previewer(func(owner *report.Object, config *routing.Config) report.Findings {
		previewed := make(chan report.Findings, 1)
		c.engine.Do(func() { previewed <- model.Preview(owner, config) })
		select {
		case findings := <-previewed:
			return findings
		case <-time.After(previewTimeout):
			return config.Findings
		}
	}))
	c.metrics.MustRegister(certificateExpiry[P]{table})
	return model
}

// keepHosts has each host stay with the namespace that served it first. Files have no past, so there age decides.
func (c *core) keepHosts(model hostkeeper.Model) {
	election := types.NamespacedName{Namespace: c.RuntimeNamespace, Name: c.LeaseName}
	switch {
	case c.Trusted.All() || c.rt.Client == nil:
	case c.Offline:
		hostkeeper.Read(c.rt, c.engine, model, election)
	default:
		hostkeeper.Keep(c.rt, c.engine, model, election)
	}
}
