package manager

import (
	"errors"
	"iter"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Offline is a manager whose store is filled by hand: the same rows, model and
// data plane, with no API server and no socket.
type Offline struct {
	*wiring
	offered bool
}

// verdicts is a routing.Model of any data plane.
type verdicts interface {
	Verdict(id report.ID) (served bool, findings []report.Finding)
	Configs(yield func(*report.Object, *routing.Config) bool)
}

// NewOffline takes the flags of `signalbox manager`.
func NewOffline(args ...string) (*Offline, error) {
	o := newOptions()
	if err := o.parse(args); err != nil {
		return nil, err
	}
	return newOffline(o)
}

func newOffline(o *options) (*Offline, error) {
	w, err := wire(o, Environment{}, true)
	if err != nil {
		return nil, err
	}
	if w.engine == nil {
		return nil, errors.New("--suites names no suite that routes traffic")
	}
	return &Offline{wiring: w}, nil
}

// Runtime gives access to the store and the scheme.
func (o *Offline) Runtime() *suite.Runtime { return o.rt }

// Rows lists the rows that run.
func (o *Offline) Rows() []suite.Row { return o.rows }

// Offer stores an object, and reports whether any row takes its kind.
func (o *Offline) Offer(object runtime.Object) bool { return o.rt.Watches.Offer(object) }

// Settle translates and publishes all that has been offered.
func (o *Offline) Settle() {
	if !o.offered {
		o.offered = true
		o.rt.Watches.FinishOffers()
	}
	o.engine.Settle()
}

// Findings says what is wrong with an object.
func (o *Offline) Findings(id report.ID) []report.Finding {
	_, findings := o.model.Verdict(id)
	return findings
}

// Configs yields what each object that is ours translates to.
func (o *Offline) Configs() iter.Seq2[*report.Object, *routing.Config] { return o.model.Configs }

// Proxy returns the built-in proxy and its table, or nils for another data plane.
func (o *Offline) Proxy() (*proxy.Proxy, *proxy.Table) {
	builtin := partOf[*builtinPart](o.options)
	return builtin.proxy, builtin.table
}
