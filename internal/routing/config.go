// Package routing is the model between suites and data planes. A suite turns
// one object into a [Config]. Package filterspec has the settings of its routes' steps,
// and package routetable decides between Configs.
//
// Nothing in a Config may be changed once it is given to the table's model.
package routing

import (
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Config is everything that one object asks of the data plane.
type Config struct {
	Routes       []Route
	Certificates []Certificate
	Endpoints    []Endpoints
	Hosts        []HostPolicy
	Streams      []Stream
	Listeners    []Listener
	Challenges   []Challenge
	Consumer     *Consumer
	Server       *Server
	// GlobalPlugin applies to every route that has no nearer plugin of its name.
	GlobalPlugin *Plugin
	// Marks each add one to [Table.Count].
	Marks []Mark
	// Observes has the object's status computed again when one of these counts changes.
	Observes []Mark
	Findings report.Findings
}

// Routing returns the Config itself. A translation that has more to tell its
// status function returns a struct that embeds a Config.
func (c *Config) Routing() *Config { return c }

// Scope names a set of hosts that is served together and apart from all others.
type Scope string

const (
	// Public is served on the HTTP and HTTPS addresses.
	Public Scope = ""
	// ClusterLocal is served only on the cluster-local address.
	ClusterLocal Scope = "cluster-local"
)

// Mark is something that objects are counted by, such as the listener that a
// route is attached to.
type Mark string

// Challenge is a host for which a solver in the object's namespace will have to answer an ACME HTTP-01 challenge.
type Challenge struct{ Host, Field string }

// Counter is the part of a Table that status functions may read.
type Counter interface{ Count(Mark) int }

// Previewer is [Model.Preview], for callers on any goroutine.
type Previewer func(owner *report.Object, config *Config) report.Findings
