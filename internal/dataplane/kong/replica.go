package kong

import (
	"context"
	"errors"
	"time"
)

// refusedPolls is how many polls pass before a replica is offered a document that it has refused.
const refusedPolls = 10

// replica is one Kong node. Each has a goroutine, so that a slow one holds up no other.
type replica struct {
	api    adminAPI
	syncer *syncer
	wake   chan struct{}
	stop   context.CancelFunc

	// These belong to the syncer's goroutine.
	address address
	loaded  *payload
	err     error

	// These belong to the replica's.
	seen    string
	refused refusedDocument
}

type refusedDocument struct {
	hash    string
	refusal *refusal
	until   time.Time
}

// replicaReport is the result of one look at a replica.
type replicaReport struct {
	replica *replica
	payload *payload
	loaded  bool
	// empty is true if the node had no document, and fresh if it is new or has restarted since the last look.
	empty, fresh bool
	refusal      *refusal
	err          error
}

func (r *replica) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *replica) run(ctx context.Context) {
	for {
		pause := r.api.options.PollInterval
		if desired := r.syncer.desired.Load(); desired != nil {
			report := r.offer(ctx, desired)
			if busy := (busyError{}); errors.As(report.err, &busy) {
				pause, report.err = max(busy.wait, pause/10), nil
			}
			if ctx.Err() != nil {
				return
			}
			select {
			case r.syncer.reports <- report:
			case <-ctx.Done():
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-time.After(pause):
		}
	}
}

// offer sends the document unless the node has it. Asking the node, and not remembering, also repairs what others have loaded.
func (r *replica) offer(ctx context.Context, desired *payload) replicaReport {
	report := replicaReport{replica: r, payload: desired}
	hash, err := r.api.hash(ctx)
	if err != nil {
		report.err = err
		return report
	}
	report.empty = hash == emptyHash
	report.fresh = r.seen == "" || report.empty && r.seen != emptyHash
	r.seen = hash
	report.loaded = hash == desired.hash
	if report.loaded {
		r.refused = refusedDocument{}
		return report
	}
	if r.refused.hash == desired.hash && time.Now().Before(r.refused.until) && !report.fresh {
		report.refusal = r.refused.refusal
		return report
	}

	report.refusal, report.err = r.send(ctx, desired)
	report.loaded = report.refusal == nil && report.err == nil
	r.refused = (refusedDocument{})
	if report.refusal != nil {
		r.refused = refusedDocument{desired.hash, report.refusal, time.Now().Add(refusedPolls * r.api.options.PollInterval)}
	}
	// Where no better document is on its way, an older one beats none.
	hopeless := report.err != nil || report.refusal != nil && len(report.refusal.blame(desired.document)) == 0
	if good := r.syncer.lastGood.Load(); hopeless && report.empty && good != nil && good.hash != desired.hash {
		_, _ = r.send(ctx, good) // The first failure is the one to report.
	}
	return report
}

func (r *replica) send(ctx context.Context, p *payload) (*refusal, error) {
	began := time.Now()
	refusal, err := r.api.load(ctx, p)
	result := "loaded"
	switch {
	case err != nil:
		result = "failed"
	case refusal != nil:
		result = "rejected"
	default:
		r.seen = p.hash
		r.api.options.Log.V(1).Info("Kong loaded a document", "replica", r.api.url, "hash", p.hash, "bytes", len(p.text))
	}
	r.syncer.metrics.pushes.WithLabelValues(result).Observe(time.Since(began).Seconds())
	return refusal, err
}
