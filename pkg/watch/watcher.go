package watch

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
)

var retry = backoff.Exponential{First: 250 * time.Millisecond, Max: 5 * time.Second}

const (
	retryJitter    = 0.5
	requestTimeout = 10 * time.Second
	// absentPoll is how often a missing kind is looked for.
	absentPoll = 2 * time.Second
	// upgradePoll is how often a fallback looks for a newer version.
	upgradePoll = 30 * time.Second
	// absentGrace keeps the objects of a kind that a restarting API server leaves out for a moment.
	absentGrace = 30 * time.Second
	// borrowedSyncTimeout is when an informer whose errors we cannot see counts as failing.
	borrowedSyncTimeout = 2 * time.Minute
)

// watcher keeps an informer running for one namespace of a view, or for all of it.
type watcher struct {
	set        *Set
	view       *view
	namespace  string
	link       *link
	log        logr.Logger
	lastServed time.Time

	mu sync.Mutex
	// lastLogged keeps a lasting condition to one log line.
	lastLogged string
}

func newWatcher(v *view, namespace string) *watcher {
	w := &watcher{set: v.set, view: v, namespace: namespace, link: v.set.health.link(v.Info), log: v.set.Log.WithValues("kind", v.Info.String())}
	if namespace != "" {
		w.log = w.log.WithValues("namespace", namespace)
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	for failures := 0; ; failures++ {
		started := time.Now()
		from, err := w.choose(ctx)
		if err == nil && from != nil {
			err = w.follow(ctx, from)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > retry.Max {
			failures = 0
		}
		pause := retry.Delay(failures)
		switch {
		case err != nil:
			w.failed(err)
		case from == nil:
			w.absent()
			pause, failures = absentPoll, -1
		}
		if !backoff.Sleep(ctx, pause) {
			return
		}
	}
}

// choose returns the first source that the cluster serves, or nil.
func (w *watcher) choose(ctx context.Context) (*source, error) {
	for _, from := range w.view.sources {
		if served, err := w.set.discovery.serves(ctx, from.kind); err != nil || served {
			return from, err
		}
	}
	return nil, nil
}

// follow feeds a source's controller until the kind goes, or a better version of it appears.
func (w *watcher) follow(ctx context.Context, from *source) error {
	var upgrades sync.WaitGroup
	defer upgrades.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !await(ctx, from.started) {
		return nil
	}
	current, err := w.startInformer(ctx, from, cancel)
	if err != nil {
		return err
	}
	defer func() {
		current.stop()
		w.lastServed = time.Now()
	}()
	if from.convert != nil {
		upgrades.Go(func() { w.awaitUpgrade(ctx, from, cancel) })
	}

	// Until it has synced, an informer would report every stored object as deleted.
	if !w.awaitSync(ctx, current) {
		return nil
	}
	w.view.use(w.namespace, current)
	handler, err := current.AddEventHandler(from.handler(ctx, w.namespace))
	if err != nil {
		return err
	}
	defer func() { _ = current.RemoveEventHandler(handler) }() // It fails only for another informer's handler.
	if await(ctx, handler.HasSyncedChecker().Done()) && from.awaitQueue(ctx) {
		w.watching(from)
		w.view.finishList(w.namespace, current)
	}
	<-ctx.Done()
	return nil
}

func (w *watcher) awaitSync(ctx context.Context, current *informer) bool {
	if current.borrowed {
		defer w.link.up()
		defer time.AfterFunc(borrowedSyncTimeout, func() { w.failed(errors.New("the manager's cache has not synced")) }).Stop()
	}
	return await(ctx, current.HasSyncedChecker().Done())
}

func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-done:
		return true
	}
}

func (w *watcher) awaitUpgrade(ctx context.Context, current *source, restart func()) {
	for backoff.Sleep(ctx, upgradePoll) {
		if chosen, err := w.choose(ctx); err == nil && chosen != current {
			restart()
		}
	}
}

func (w *watcher) watching(from *source) {
	if message := "Watching kind"; w.isNew(message) {
		w.log.Info(message, "apiVersion", from.kind.GroupVersionKind().GroupVersion().String())
	}
}

func (w *watcher) absent() {
	w.link.up()
	if time.Since(w.lastServed) < absentGrace {
		w.view.table.Fail(w.namespace, store.Absent)
		return
	}
	if message := "The cluster does not serve this kind; it will be watched once its CRD is installed"; w.isNew(message) {
		w.log.Info(message)
	}
	w.view.table.SetState(w.namespace, store.Absent)
	w.view.use(w.namespace, nil)
}

func (w *watcher) failed(err error) {
	w.link.down()
	message := "Cannot reach the API server; keeping the objects last seen"
	switch {
	case apierrors.IsForbidden(err):
		message = "Forbidden to watch this kind; the others keep running. Bind the suite's generated role, or switch the kind off"
		w.view.table.Fail(w.namespace, store.Forbidden)
	case !unanswered(err):
		message = "Cannot list this kind; the others keep running"
		w.view.table.Fail(w.namespace, store.Failing)
	}
	if w.isNew(message) {
		w.log.Error(err, message)
	}
}

func (w *watcher) isNew(message string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.lastLogged
	w.lastLogged = message
	return previous != message
}

// unanswered reports whether an error says nothing about the request itself.
func unanswered(err error) bool {
	var network net.Error
	return errors.As(err, &network) || apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err)
}
