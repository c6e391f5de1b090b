// Package kong is the data plane that configures DB-less Kong through its Admin API.
//
// The Model's goroutine prepares each route and takes snapshots of the table. Another
// builds a whole document from each, and one more for each replica keeps it loaded there.
// What Kong rejects is closed or left out, its objects are told, and the rest is sent again.
package kong

import (
	"maps"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Plane implements [routetable.DataPlane].
type Plane struct {
	options Options
	table   *Table
	client  *http.Client
	metrics *metrics
	model   *routetable.Model[*Program]
	// do runs work on the Model's goroutine.
	do      func(work func())
	changed chan struct{}

	// The rest belongs to the Model's goroutine.
	started  bool
	revision uint64
	// inUse are the ports of the last snapshot.
	inUse  map[routing.ServicePort]*routing.Endpoints
	loaded *outcome
	// stalled, when set, is why Kong does not load the latest document.
	stalled string
	waiting map[report.ID]struct{}
}

var _ routetable.DataPlane[*Program] = (*Plane)(nil)

// New checks the options. It makes no connection.
func New(table *Table, options Options) (p *Plane, err error) {
	p = &Plane{options: options, table: table, changed: make(chan struct{}, 1), loaded: &outcome{}, waiting: map[report.ID]struct{}{}}
	if options.Offline {
		return p, nil
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	p.metrics = newMetrics(options.Metrics)
	p.client, err = options.newClient()
	return p, err
}

// Attach gives the Plane its Model, and the way onto that Model's goroutine.
func (p *Plane) Attach(model *routetable.Model[*Program], do func(work func())) {
	p.model, p.do = model, do
}

// Start allows documents to be sent. Call it on the Model's goroutine once the table
// is complete, since each document replaces all that Kong has.
func (p *Plane) Start() {
	p.started = true
	p.signal()
}

func (p *Plane) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Published implements [routetable.DataPlane].
func (p *Plane) Published(change routetable.Change) {
	p.revision = change.Revision
	matters := func(port routing.ServicePort) bool {
		_, used := p.inUse[port]
		return used || p.options.isAdminService(port)
	}
	if p.started && (!change.OnlyEndpoints || slices.ContainsFunc(change.Endpoints, matters)) {
		p.signal()
	}
}

func (p *Plane) snapshot() *snapshot {
	s := takeSnapshot(p.table, p.revision)
	s.replicas, p.inUse = p.options.replicas(p.table), s.endpoints
	return s
}

// Document returns what would be sent to Kong, secrets included. Call it on the Model's goroutine.
func (p *Plane) Document() ([]byte, error) {
	built, err := build(takeSnapshot(p.table, p.revision), nil)
	if err != nil {
		return nil, err
	}
	return built.text, nil
}

// Outcome implements [routetable.DataPlane]. A config is served once every ready replica has loaded it.
func (p *Plane) Outcome(owner *report.Object, config *routing.Config, revision uint64) (served bool, findings []report.Finding) {
	if p.options.Offline && p.loaded.revision != p.revision {
		if built, err := build(takeSnapshot(p.table, p.revision), nil); err == nil {
			p.loaded = built.outcome
		}
	}
	all, lacksListeners := unservable(config)
	all.Add(p.loaded.findings[owner.ID]...)
	for _, c := range config.Certificates {
		if c.KeyPair != nil && p.loaded.certificates[c.KeyPair.Digest] != "" {
			all.Add(report.Refusef(ReasonRejected, c.Field, "Kong rejects the certificate in %s (%s), so its hosts get the default one", c.KeyPair.Source.ID, p.loaded.certificates[c.KeyPair.Digest]).
				Fix("replace it"))
		}
	}
	needsKong := len(config.Routes)+len(config.Streams)+len(config.Certificates) > 0 || config.Consumer != nil || config.GlobalPlugin != nil
	if needsKong && revision > p.loaded.revision {
		p.waiting[owner.ID] = struct{}{}
		if p.stalled != "" {
			all.Add(report.Warnf(ReasonRejected, "", "this is not served yet, because %s", p.stalled).Fix("ask an administrator to read the controller's log"))
		}
		return false, all
	}
	return !lacksListeners && !p.loaded.rejected[owner.ID], all
}

// conclude runs on the Model's goroutine. loaded is nil if it is no newer than before.
func (p *Plane) conclude(loaded *outcome, stalled string) {
	previous := p.loaded
	p.stalled = stalled
	if loaded != nil {
		p.loaded = loaded
	}
	ids := slices.Collect(maps.Keys(p.waiting))
	clear(p.waiting)
	for _, told := range []*outcome{previous, p.loaded} {
		for id := range told.findings {
			if !slices.Equal(previous.findings[id], p.loaded.findings[id]) {
				ids = append(ids, id)
			}
		}
	}
	if !maps.Equal(previous.certificates, p.loaded.certificates) {
		for owner, config := range p.model.Configs {
			if len(config.Certificates) > 0 {
				ids = append(ids, owner.ID)
			}
		}
	}
	p.model.Reconsider(ids...)
}
