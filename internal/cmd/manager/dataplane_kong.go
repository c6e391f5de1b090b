package manager

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/dataplane/kong"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const kongDataPlane = "kong"

// kongPlane is DB-less Kong as the data plane.
type kongPlane struct {
	core    *core
	options kong.Options
	// plane is nil unless it is the data plane.
	plane *kong.Plane
}

func (p *kongPlane) BindFlags(o *setup.Options) {
	fs := o.Group("Kong as the data plane")
	fs.Var((*setup.ObjectFlag)(&p.options.Service), "kong-admin-service", "Service whose endpoints, ready or not, are the Admin APIs of Kong's replicas.")
	p.options.BindFlags(fs)
}

func (p *kongPlane) Complete(*setup.Options) error {
	c := p.core
	named := len(p.options.URLs) > 0 || p.options.Service != types.NamespacedName{}
	if named && c.dataPlane.name != kongDataPlane {
		return errors.New("--kong-admin-url and --kong-admin-service need --dataplane=kong")
	}
	c.AlsoWatch(p.options.Service.Namespace, setup.Service, setup.EndpointSlice)
	return nil
}

func (p *kongPlane) Provide(*suite.Runtime, *setup.Options) (err error) {
	c := p.core
	if !c.uses(kongDataPlane) {
		return nil
	}
	p.options.Offline, p.options.Dial, p.options.Resolve = c.Offline, c.env.Dial, c.env.Resolve
	p.options.Log, p.options.Metrics = c.Log.WithName("kong"), c.metrics
	table := &kong.Table{}
	p.plane, err = kong.New(table, p.options)
	if err != nil {
		return err
	}
	model := attach(c, table, p.plane)
	p.plane.Attach(model, c.engine.Do)
	if !c.Offline {
		c.engine.OnApplied(p.plane.Start)
		c.rt.Go(p.plane.Run)
	}
	return nil
}

// KongDocument returns what would be sent to Kong, secrets included.
func (o *Offline) KongDocument() ([]byte, error) {
	plane := o.kong.plane
	if plane == nil {
		return nil, errors.New("the data plane is not Kong")
	}
	return plane.Document()
}
