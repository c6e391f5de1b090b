// Package events tells users what is wrong with their objects: in the log and
// a metric on every replica, and as Warning Events from the leader.
package events

import (
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Board holds the standing findings of every object. It is safe for concurrent use.
type Board struct {
	log     logr.Logger
	objects *prometheus.GaugeVec

	mu      sync.Mutex
	notices map[noticeKey]*notice
	// onNew is told of each finding that was not standing before.
	onNew func(posting)
}

// Reporter is one row's side of the Board.
type Reporter struct {
	board *Board
	suite string
	// counts has a gauge for each severity.
	counts [report.Refusal + 1]prometheus.Gauge
}

type noticeKey struct {
	reporter *Reporter
	id       report.ID
}

type notice struct {
	object   report.Object
	findings []report.Finding
	worst    report.Severity
}

// posting is one finding on one object.
type posting struct {
	key     noticeKey
	finding report.Finding
	// recurs is false when a new leader goes over what may have been told already.
	recurs bool
}

// NewBoard returns an empty Board.
func NewBoard(log logr.Logger, metrics prometheus.Registerer) *Board {
	objects := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "signalbox_objects_at_fault",
		Help: "Objects with a standing finding, by the worst one: warning, or refusal of all or part of the object.",
	}, []string{"suite", "kind", "severity"})
	metrics.MustRegister(objects)
	return &Board{log: log, objects: objects, notices: map[noticeKey]*notice{}}
}

// Reporter returns the Reporter for one row.
func (b *Board) Reporter(suite, kind string) *Reporter {
	r := &Reporter{board: b, suite: suite}
	for _, severity := range []report.Severity{report.Warning, report.Refusal} {
		r.counts[severity] = b.objects.WithLabelValues(suite, kind, severity.String())
	}
	return r
}

// Set replaces an object's standing findings. Only new ones are told, and never Notes.
func (r *Reporter) Set(object *report.Object, findings []report.Finding) {
	next := notice{object: *object}
	for _, finding := range findings {
		if finding.Severity > report.Note {
			next.findings = append(next.findings, finding)
			next.worst = max(next.worst, finding.Severity)
		}
	}
	b, key := r.board, noticeKey{r, object.ID}
	b.mu.Lock()
	defer b.mu.Unlock()
	var known []report.Finding
	if previous := b.notices[key]; previous != nil {
		r.counts[previous.worst].Dec()
		delete(b.notices, key)
		if previous.object.UID == object.UID {
			known = previous.findings
		}
	}
	if len(next.findings) == 0 {
		return
	}
	b.notices[key] = new(next)
	r.counts[next.worst].Inc()
	for _, finding := range next.told() {
		if slices.Contains(known, finding) {
			continue
		}
		b.log.Info("Object at fault", "suite", r.suite, "object", object.String(), "reason", finding.Reason, "finding", finding.String())
		if b.onNew != nil && object.UID != "" {
			b.onNew(posting{key, finding, true})
		}
	}
}

// Clear drops the findings of an object that has gone, or is no longer ours.
func (r *Reporter) Clear(id report.ID) { r.Set(&report.Object{ID: id}, nil) }

// maxTold keeps one object with thousands of bad rules from flooding the cluster.
const maxTold = 20

func (n *notice) told() []report.Finding { return n.findings[:min(len(n.findings), maxTold)] }
