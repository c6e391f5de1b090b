package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	// stepTimeout frees a worker from a remote call that hangs.
	stepTimeout = 5 * time.Minute
	// saveTimeout is how long remote IDs may take to be written after the term has ended.
	saveTimeout = 2 * time.Second
	jitter      = 0.1
)

// errUnanswered replaces the result of a function that went on without a read's answer.
var errUnanswered = fmt.Errorf("an object that was read is %w", read.ErrPending)

// pass runs Ensure or Delete for a key, with the writes around it.
func (t *term[T, S, C]) pass(ctx context.Context, s *snapshot[T]) {
	request := t.newRequest(s)
	w := &writer[T, S, C]{term: t, request: request, revisions: s.revisions}
	request.save = w.save
	err := t.awaitOwnChildren(ctx)
	if err == nil {
		err = w.prepare(ctx)
	}
	if err == nil {
		wanted, prune, outcome := t.provision(ctx, s, request)
		// IDs from the remote service are written even if the term has just ended.
		saving, cancel := withGrace(ctx, saveTimeout)
		defer cancel()
		err = w.saveAfterwards(saving)
		if wanted != nil {
			err = errors.Join(err, t.syncChildren(saving, request, wanted, prune))
		}
		if err == nil {
			err = outcome
		}
	}
	if err == nil {
		err = w.release(ctx)
	}
	s.handled = w.revisions
	if w.changedByOthers {
		s.handled = nil
	}
	t.finish(ctx, request, &s.ensure, t.reporter, err)
}

// provision returns the children only if they can be trusted.
func (t *term[T, S, C]) provision(ctx context.Context, s *snapshot[T], request *Request[T, S]) (wanted *C, prune bool, err error) {
	var made C
	reads, err := t.track(ctx, &s.ensure.tracker, func(ctx context.Context, injector *suite.Injector) (err error) {
		switch {
		case len(request.Members) > 0:
			defer s.ensured.Store(true)
			made, err = t.ensureWithUnlabelled(ctx, request, injector)
		case request.Origin(Whole) != Adopted:
			_, err = t.Delete.call(ctx, request, injector)
		}
		return err
	})
	if errors.Is(err, errUnanswered) {
		return nil, false, err
	}
	return &made, err == nil && !reads.Unavailable, err
}

func (t *term[T, S, C]) newRequest(s *snapshot[T]) *Request[T, S] {
	request := &Request[T, S]{Key: s.key, DryRun: t.settings.DryRun, First: !s.ensured.Load(), Log: t.log.WithValues("key", s.key)}
	wrap := func(objects []*T) (members []*Member[T, S]) {
		for _, object := range objects {
			recorded := t.recordOf(t.Kind.Object(object))
			m := &Member[T, S]{Object: object, Note: recorded.Note, stored: object}
			if t.Status != nil {
				m.Status = *t.Status(t.clone(object))
			}
			for resource, origin := range recorded.Origins {
				if request.Origin(resource) != Adopted {
					request.setOrigin(resource, origin)
				}
			}
			members = append(members, m)
		}
		return members
	}
	request.Members, request.Leaving = wrap(s.members), wrap(s.leaving)
	return request
}

// track runs a suite's function. If one of its reads was pending, its result is discarded.
func (r *Controller[T, S, C]) track(ctx context.Context, tracker *store.Tracker, step func(context.Context, *suite.Injector) error) (reads store.Reads, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	injector := r.syncer.NewInjector()
	reads = injector.Track(tracker, func() {
		if panicked := r.rt.Recover(func() { err = step(ctx, injector) }); panicked != nil {
			err = panicked
		}
	})
	if refused := (*Refused)(nil); reads.Pending && (err == nil || errors.As(err, &refused)) {
		return reads, errUnanswered
	}
	return reads, err
}

// finish turns a step's outcome into findings, a metric and the time of the next.
func (t *term[T, S, C]) finish(ctx context.Context, request *Request[T, S], next *schedule, reporter *events.Reporter, err error) {
	var (
		waiting *Waiting
		refused *Refused
		failure error
		shared  report.Findings
	)
	switch {
	case ctx.Err() != nil:
		return
	case errors.Is(err, errChanged):
		next.due = time.Now().Add(t.settings.FirstRetry)
		return
	case errors.Is(err, read.ErrPending):
		next.due = time.Now().Add(t.settings.DriftPeriod)
		return
	case err == nil:
	case errors.As(err, &waiting):
		request.Log.V(1).Info("Waiting", "for", waiting.For)
		if waiting.After > 0 {
			request.RecheckAfter(waiting.After)
		}
	case errors.As(err, &refused):
		shared.Add(refused.Finding)
	default:
		failure = err
		request.Log.Error(err, "Cannot provision; will retry")
		shared.Add(report.Warnf("ProvisioningFailed", "", "%v", err).Fix("it is being retried"))
	}
	delay := wait.Jitter(t.settings.DriftPeriod, jitter)
	if failure == nil {
		next.failures = 0
	} else {
		delay = wait.Jitter(t.settings.retry().Delay(next.failures), jitter)
		next.failures++
	}
	next.due = time.Now().Add(min(delay, cmp.Or(request.recheck, delay)))
	t.count.Count(failure)
	t.unsettled.set(next, failure != nil || waiting != nil)

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range request.Everyone() {
		if at := t.objects[t.nameOf(m.Object)]; at != nil && at.key == request.Key {
			m.Findings.Add(shared...)
			t.report(reporter, m.Object, m.Findings)
		}
	}
}

func (r *Controller[T, S, C]) report(reporter *events.Reporter, object *T, findings report.Findings) {
	reporter.Set(r.describe(object), findings)
}

// withGrace returns a context that ends some time after its parent.
func withGrace(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), stepTimeout)
	stop := context.AfterFunc(parent, func() { time.AfterFunc(by, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
