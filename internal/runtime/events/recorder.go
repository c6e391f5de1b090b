// Package events tells users what is wrong with their objects: in the log and
// a metric on every replica, and as Events from the leader.
package events

import (
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Recorder holds the standing findings of every object. It is safe for concurrent use.
type Recorder struct {
	log     logr.Logger
	objects *prometheus.GaugeVec

	mu       sync.Mutex
	standing map[objectKey]*standingFindings
	// onNew is called with each finding that was not standing before.
	onNew func(pendingEvent)
}

// Reporter is one row's handle on the Recorder.
type Reporter struct {
	recorder *Recorder
	suite    string
	// counts has a gauge for each severity.
	counts [report.Refusal + 1]prometheus.Gauge
}

type objectKey struct {
	reporter *Reporter
	id       report.ID
}

type standingFindings struct {
	object   report.Object
	findings []report.Finding
	worst    report.Severity
}

// pendingEvent is one finding on one object.
type pendingEvent struct {
	key     objectKey
	object  report.Object
	finding report.Finding
	// recurs is false when a new leader repeats what an earlier one may have written.
	recurs bool
}

// NewRecorder returns an empty Recorder.
func NewRecorder(log logr.Logger, metrics prometheus.Registerer) *Recorder {
	objects := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "signalbox_objects_at_fault",
		Help: "Objects with a standing finding, by the worst one: warning, or refusal of all or part of the object.",
	}, []string{"suite", "kind", "severity"})
	metrics.MustRegister(objects)
	return &Recorder{log: log, objects: objects, standing: map[objectKey]*standingFindings{}}
}

// Reporter returns the Reporter for one row.
func (rec *Recorder) Reporter(suite, kind string) *Reporter {
	r := &Reporter{recorder: rec, suite: suite}
	for _, severity := range []report.Severity{report.Warning, report.Refusal} {
		r.counts[severity] = rec.objects.WithLabelValues(suite, kind, severity.String())
	}
	return r
}

// Set replaces an object's standing findings. Only new ones are reported, and of Notes only the Normal ones.
func (r *Reporter) Set(object *report.Object, findings []report.Finding) {
	next := standingFindings{object: *object}
	for _, finding := range findings {
		if finding.Severity > report.Note || finding.Normal {
			next.findings = append(next.findings, finding)
			next.worst = max(next.worst, finding.Severity)
		}
	}
	rec, key := r.recorder, objectKey{r, object.ID}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	var known []report.Finding
	if previous := rec.standing[key]; previous != nil {
		r.count(previous.worst, -1)
		delete(rec.standing, key)
		if previous.object.UID == object.UID {
			known = previous.findings
		}
	}
	if len(next.findings) == 0 {
		return
	}
	rec.standing[key] = new(next)
	r.count(next.worst, 1)
	for _, finding := range next.reported() {
		if slices.Contains(known, finding) {
			continue
		}
		message := "Object at fault"
		if finding.Normal {
			message = "Event"
		}
		rec.log.Info(message, "suite", r.suite, "object", object.String(), "reason", finding.Reason, "finding", finding.String())
		if rec.onNew != nil && object.UID != "" {
			rec.onNew(pendingEvent{key: key, object: *object, finding: finding, recurs: true})
		}
	}
}

func (r *Reporter) count(worst report.Severity, change float64) {
	if worst > report.Note {
		r.counts[worst].Add(change)
	}
}

// Clear drops the findings of an object that has gone, or is no longer ours.
func (r *Reporter) Clear(id report.ID) { r.Set(&report.Object{ID: id}, nil) }

// maxEvents keeps one object with thousands of bad rules from flooding the cluster.
const maxEvents = 20

func (n *standingFindings) reported() []report.Finding {
	return n.findings[:min(len(n.findings), maxEvents)]
}
