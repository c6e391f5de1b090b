package mirror

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/status"
)

const statusWorkers = 4

// writeGap spaces writes to one object in quick succession. That coalesces a
// burst, and slows a fight with another controller.
var writeGap = backoff.Exponential{First: 25 * time.Millisecond, Max: 2 * time.Second}

// statusEntry passes one object's status from the Engine to the workers.
type statusEntry struct {
	desired atomic.Pointer[desiredStatus]

	// The rest belongs to the worker that has the entry.
	replaced  string
	lastWrite time.Time
	// burst counts the writes in quick succession.
	burst int
}

func (s *statusEntry) cancel() {
	if s != nil {
		s.desired.Store(nil)
	}
}

// statusQueue has the leader write statuses, off the Engine's goroutine.
type statusQueue struct {
	engine *Engine
	queue  leader.Queue[*statusEntry]
}

func newStatusQueue(e *Engine) *statusQueue {
	w := &statusQueue{engine: e}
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
	e.rt.Terms.Add(w.queue.Run)
	return w
}

// check has the leader compare the entry with the stored object.
func (w *statusQueue) check(entry *statusEntry) {
	if entry != nil && entry.desired.Load() != nil {
		w.queue.Add(entry)
	}
}

// withdraw takes back the status of an object that is no longer ours.
func (w *statusQueue) withdraw(entry *statusEntry) {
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

func (w *statusQueue) write(ctx context.Context, entry *statusEntry) error {
	desired := entry.desired.Load()
	if desired == nil {
		return nil
	}
	var (
		object  kind.Object
		change  status.Change
		differs bool
	)
	_ = w.engine.rt.Recover(func() { object, change, differs = desired.diff() }) // It is logged, and nothing is written.
	if !differs {
		if desired.withdrawn {
			entry.desired.CompareAndSwap(desired, nil)
		}
		return nil
	}
	version := object.GetResourceVersion()
	if version == entry.replaced {
		return nil // The watch has yet to deliver the last write, and will bring us back.
	}
	quiet, gap := time.Since(entry.lastWrite), writeGap.Delay(entry.burst)
	if quiet < gap {
		w.queue.AddAfter(entry, gap-quiet)
		return nil
	}
	entry.burst++
	if quiet > 2*writeGap.Delay(entry.burst) {
		entry.burst = 0
	}

	written, err := desired.writer.Write(ctx, object, change)
	entry.lastWrite = time.Now()
	switch {
	case err == nil:
		if written != version {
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
