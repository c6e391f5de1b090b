package manager

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/dataplane/kong"
)

const kongDataPlane = "kong"

// kongPlanePart is DB-less Kong as the data plane.
type kongPlanePart struct {
	options kong.Options
	// plane is nil unless it is the data plane.
	plane *kong.Plane
}

func (p *kongPlanePart) bindFlags(o *options) {
	fs := o.group("Kong as the data plane")
	fs.Var((*objectFlag)(&p.options.Service), "kong-admin-service", "Service whose endpoints, ready or not, are the Admin APIs of Kong's replicas.")
	p.options.BindFlags(fs)
}

func (p *kongPlanePart) prepare(w *wiring) error {
	named := len(p.options.URLs) > 0 || p.options.Service != types.NamespacedName{}
	if named && partOf[*ingressPart](w.options).dataPlane != kongDataPlane {
		return errors.New("--kong-admin-url and --kong-admin-service need --dataplane=kong")
	}
	w.alsoWatch(p.options.Service.Namespace, serviceKind, sliceKind)
	return nil
}

func (p *kongPlanePart) provide(w *wiring) (err error) {
	if w.dataPlane != kongDataPlane {
		return nil
	}
	p.options.Offline, p.options.Dial, p.options.Resolve = w.offline, w.env.Dial, w.env.Resolve
	p.options.Log, p.options.Metrics = w.log.WithName("kong"), w.metrics
	table := &kong.Table{}
	if p.plane, err = kong.New(table, p.options); err != nil {
		return err
	}
	model := attach(w, table, p.plane)
	p.plane.Attach(model, w.engine.Do)
	if !w.offline {
		w.engine.OnApplied(p.plane.Start)
		w.rt.Go(p.plane.Run)
	}
	return nil
}

// KongDocument returns what would be sent to Kong, secrets included.
func (o *Offline) KongDocument() ([]byte, error) {
	plane := partOf[*kongPlanePart](o.options).plane
	if plane == nil {
		return nil, errors.New("the data plane is not Kong")
	}
	return plane.Document()
}
