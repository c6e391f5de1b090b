package mirror

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signalbox-dev/signalbox/pkg/leader"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	statusWorkers = 4
	// Writes to one object in quick succession are spaced by a gap that doubles.
	// That coalesces a burst, and slows a fight with another controller.
	firstGap = 25 * time.Millisecond
	lastGap  = 2 * time.Second
)

// statusWrite reports whether the API server stored a new version.
type statusWrite func(context.Context) (changed bool, err error)

// statusEntry passes one object's status from the Engine to the workers.
type statusEntry struct {
	desired atomic.Pointer[desiredStatus]

	// The rest belongs to the worker that has the entry.
	replaced  string
	lastWrite time.Time
	gap       time.Duration
}

func (s *statusEntry) cancel() {
	if s != nil {
		s.desired.Store(nil)
	}
}

type statusWriter struct {
	engine *Engine
	queue  leader.Queue[*statusEntry]
	writes *prometheus.CounterVec
}

func newStatusWriter(e *Engine) *statusWriter {
	w := &statusWriter{engine: e, writes: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "signalbox_status_writes_total",
		Help: "Status writes sent to the API server.",
	}, []string{"suite", "kind", "result"})}
	w.queue.Workers, w.queue.Handle = statusWorkers, w.write
	w.queue.CatchUp = func() {
		e.later(&job{run: func() {
			for _, r := range e.routers {
				for o := range r.objects.Values() {
					if o.owner != nil {
						w.check(o.written)
					}
				}
			}
		}})
	}
	e.rt.Metrics.MustRegister(w.writes)
	e.rt.Terms.Add(w.queue.Run)
	return w
}

func (w *statusWriter) counters(row suite.Row) suite.Reconciles {
	return suite.Reconciles{
		Success: w.writes.WithLabelValues(row.Suite, row.Kind.Kind, "success"),
		Error:   w.writes.WithLabelValues(row.Suite, row.Kind.Kind, "error"),
	}
}

// check has the leader compare the entry with the stored object.
func (w *statusWriter) check(entry *statusEntry) {
	if entry != nil && entry.desired.Load() != nil {
		w.queue.Add(entry)
	}
}

// withdraw takes back the status of an object that is no longer ours.
func (w *statusWriter) withdraw(entry *statusEntry) {
	if entry == nil {
		return
	}
	if desired := entry.desired.Load(); desired != nil {
		withdrawn := *desired
		withdrawn.withdrawn = true
		entry.desired.Store(&withdrawn)
		w.queue.Add(entry)
	}
}

func (w *statusWriter) write(ctx context.Context, entry *statusEntry) error {
	desired := entry.desired.Load()
	if desired == nil {
		return nil
	}
	var (
		version string
		write   statusWrite
	)
	_ = w.engine.guard(func() { version, write = desired.diff() })
	if write == nil {
		if desired.withdrawn {
			entry.desired.CompareAndSwap(desired, nil)
		}
		return nil
	}
	if version == entry.replaced {
		return nil // The watch has yet to deliver the last write, and will bring us back.
	}
	quiet := time.Since(entry.lastWrite)
	if quiet < entry.gap {
		w.queue.AddAfter(entry, entry.gap-quiet)
		return nil
	}
	if entry.gap = min(2*entry.gap, lastGap); quiet > 2*entry.gap {
		entry.gap = firstGap
	}

	changed, err := write(ctx)
	entry.lastWrite = time.Now()
	switch {
	case err == nil:
		if changed {
			entry.replaced = version
		}
		if desired.withdrawn {
			entry.desired.CompareAndSwap(desired, nil)
		}
	case apierrors.IsNotFound(err):
		return nil
	case !apierrors.IsConflict(err) && ctx.Err() == nil:
		w.engine.rt.Log.Error(err, "Cannot write a status")
	}
	return err
}
