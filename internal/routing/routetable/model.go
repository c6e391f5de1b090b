package routetable

import (
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/runtime/keyed"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// DataPlane serves a Table. P is what it prepares ahead of requests. Every
// method is called on the Model's goroutine and must not block.
type DataPlane[P any] interface {
	// The Prepare methods add to findings whatever they cannot serve as asked,
	// and then return a program that fails closed.
	PrepareRoute(owner *report.Object, route *routing.Route, findings *report.Findings) P
	PrepareStream(owner *report.Object, stream *routing.Stream, findings *report.Findings) P
	PrepareConsumer(owner *report.Object, consumer *routing.Consumer, findings *report.Findings) P
	PrepareGlobalPlugin(owner *report.Object, plugin *routing.Plugin, findings *report.Findings) P
	// Published follows each change to the Table.
	Published(change Change)
	// Outcome reports whether the config, put for that revision, is being served.
	// When its answer changes, the data plane has [Model.Reconsider] called.
	Outcome(owner *report.Object, config *routing.Config, revision uint64) (served bool, findings []report.Finding)
}

// Change summarises one commit.
type Change struct {
	Revision uint64
	// Endpoints lists the Service ports whose addresses changed.
	Endpoints []routing.ServicePort
	// OnlyEndpoints is true if nothing else did.
	OnlyEndpoints bool
	Listeners     bool
}

// Options adjusts how conflicts are settled.
type Options struct {
	// Trusted namespaces may add to the hosts of others.
	Trusted tenancy.Trusted
	// AssignedHosts are the hosts whose owners the administrator names.
	AssignedHosts tenancy.AssignedHosts
	// HostHold is how long a namespace keeps a host after its last object for it has gone.
	HostHold time.Duration
	// OnServer, if set, is told of each Server that is published. It must not block.
	OnServer func(*routing.Server)
}

// Model keeps a Table equal to the Configs that were put, at a cost that
// follows each change. One goroutine uses it.
type Model[P any] struct {
	table   *Table[P]
	plane   DataPlane[P]
	options Options
	objects keyed.Map[report.ID, *object[P]]
	claimTables[P]
	hostOwners hostOwners
	marks      markCounts
	uses       pluginUses

	change   Change
	changed  bool
	affected []report.ID
	waiting  []*object[P]
	// swapped holds the hosts changed in this commit, each published once.
	swapped map[routing.HostKey]*hostRoutes[P]
}

type object[P any] struct {
	owner    *report.Object
	config   *routing.Config
	revision uint64
	// findings are the translation's, the data plane's and those about lost hosts.
	findings report.Findings
	claims   []anyClaim
	// hostClaims stay while the others are entered anew when a host changes hands.
	hostClaims []*hostClaim
	marks      []routing.Mark
	// waiting is true until a commit enters the object.
	waiting bool
}

func (o *object[P]) Key() report.ID { return o.owner.ID }

// NewModel returns a Model that publishes to table.
func NewModel[P any](table *Table[P], plane DataPlane[P], options Options) *Model[P] {
	m := &Model[P]{
		table: table, plane: plane, options: options,
		change: Change{Revision: 1, OnlyEndpoints: true},
	}
	table.trusted = options.Trusted
	m.hostOwners.init(options)
	m.initClaims()
	return m
}

// Output is a translation's result: a *Config, or a struct that embeds one.
type Output interface{ Routing() *routing.Config }

// Put replaces an object's Config. Nothing is served before Commit.
func (m *Model[P]) Put(owner *report.Object, output Output) {
	o := &object[P]{owner: owner, config: output.Routing(), revision: m.change.Revision, waiting: true}
	m.claimHosts(o, m.objects.Get(owner.ID))
	m.Remove(owner.ID)
	m.objects.Put(o)
	m.noteChange(o)
	m.affected, m.waiting = append(m.affected, owner.ID), append(m.waiting, o)
}

// Remove drops an object's Config, if it has one.
func (m *Model[P]) Remove(id report.ID) {
	o := m.objects.Get(id)
	if o == nil {
		return
	}
	m.noteChange(o)
	if !o.waiting {
		m.withdraw(o)
	}
	o.waiting = false
	for _, c := range o.hostClaims {
		m.hostOwners.withdraw(c)
	}
	m.objects.Delete(id)
}

func (m *Model[P]) noteChange(o *object[P]) {
	m.changed = true
	c := o.config
	if len(c.Routes)+len(c.Certificates)+len(c.Hosts)+len(c.Streams)+len(c.Listeners) > 0 || c.Consumer != nil || c.GlobalPlugin != nil {
		m.change.OnlyEndpoints = false
	}
}

func (m *Model[P]) withdraw(o *object[P]) {
	for _, c := range o.claims {
		c.withdraw()
	}
	m.marks.remove(o.owner.ID, o.marks, o.config.Observes)
	m.uses.count(o.owner, o.config, -1)
	o.claims, o.marks = nil, nil
}

// Reconsider has the next Commit name these objects, whose Outcome has changed.
func (m *Model[P]) Reconsider(ids ...report.ID) { m.affected = append(m.affected, ids...) }

// Commit publishes the changes since the last one. It returns, with repeats,
// the objects whose Outcome may have changed.
func (m *Model[P]) Commit() []report.ID {
	if m.changed || m.change.Revision == 1 {
		m.settle()
		change := m.change
		m.change, m.changed = Change{Revision: change.Revision + 1, OnlyEndpoints: true}, false
		m.plane.Published(change)
	}
	affected := m.affected
	m.affected = nil
	return affected
}

// Outcome reports whether the data plane serves an object's latest Config, and what is wrong with it.
func (m *Model[P]) Outcome(id report.ID) (served bool, findings []report.Finding) {
	o := m.objects.Get(id)
	if o == nil {
		return false, nil
	}
	all := slices.Clone(o.findings)
	for _, c := range o.claims {
		if finding, lost := c.loss(); lost {
			all.Add(finding)
		}
	}
	all.Add(m.orphanCanaries(o)...)
	all.Add(m.unusableCredentials(o)...)
	served, planes := m.plane.Outcome(o.owner, o.config, o.revision)
	all.Add(planes...)
	return served, all
}

// Configs yields every object's Config, losers of conflicts included, in no order.
func (m *Model[P]) Configs(yield func(*report.Object, *routing.Config) bool) {
	for o := range m.objects.Values() {
		if !yield(o.owner, o.config) {
			return
		}
	}
}
