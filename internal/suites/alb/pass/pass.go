package pass

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// PlannedID stands in for the ID of what a dry run has not created.
const PlannedID = "planned:"

// subject is an object of a pass, whatever its kind.
type subject struct {
	ID       string
	Findings *report.Findings
}

// Pass is one call of a row's function. Every change to AWS goes through it.
type Pass struct {
	*config.Config
	cloud.Clients

	DryRun       bool
	Log          logr.Logger
	RecheckAfter func(time.Duration)
	// Subjects are the members, and then those leaving.
	Subjects []subject

	// Fresh forbids the use of what earlier passes have read.
	Fresh bool
	// recalled is true once such a read has been used.
	recalled bool
}

// ObjectOf is a pointer to a Kubernetes object.
type ObjectOf[T any] interface {
	*T
	metav1.Object
}

// New starts a pass over the objects of a request.
func New[T, S any, P ObjectOf[T]](r *provision.Request[T, S], cfg *config.Config, clients cloud.Clients) *Pass {
	p := &Pass{Config: cfg, Clients: clients, DryRun: r.DryRun, Log: r.Log, RecheckAfter: r.RecheckAfter}
	for _, m := range r.Everyone() {
		p.Subjects = append(p.Subjects, subject{ID: naming.IDOf(P(m.Object)), Findings: &m.Findings})
	}
	return p
}

// Change makes a call that changes AWS or, in a dry run, reports it. Every such call goes through here.
func (p *Pass) Change(what string, call func() error) error {
	if p.recalled {
		return ErrRecalled
	}
	p.Fresh = true
	if p.DryRun {
		p.Log.Info("Would " + what)
		for _, m := range p.Subjects {
			m.Findings.Add(report.Warnf("DryRun", "", "would %s", what))
		}
		return nil
	}
	if err := call(); err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	p.Log.Info("Changed AWS", "change", what)
	return nil
}

// IsPlanned reports whether an ID stands for something that a dry run has not created.
func IsPlanned(id string) bool { return strings.HasPrefix(id, PlannedID) }
