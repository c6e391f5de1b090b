package watch

import (
	"context"
	"errors"
	"net"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 5 * time.Second
	// absentPoll is how often a missing kind is looked for.
	absentPoll = 2 * time.Second
	// upgradePoll is how often a fallback looks for a newer version.
	upgradePoll = 30 * time.Second
	// vanishGrace keeps the objects of a kind that a restarting API server leaves out for a moment.
	vanishGrace = 30 * time.Second
)

type session struct {
	Connection
	discovery *discovery
	log       logr.Logger
	health    *health
}

// feed fills one table.
type feed struct {
	kind       kind.View
	goType     reflect.Type
	newObject  func() kind.Object
	table      *store.Objects
	namespaces []string
	// whole is false while every row asks for only the referenced objects.
	whole bool
	trims []func(kind.Object)
	// sources are the kind itself and then its fallbacks.
	sources []source
	active  atomic.Int32
}

func (f *feed) source() kind.Info { return f.sources[f.active.Load()].info() }

func (f *feed) run(ctx context.Context, s *session) {
	if f.table.State() == store.Off {
		return // Only a fallback names the kind.
	}
	var running sync.WaitGroup
	if !f.whole {
		referenced := newReferencedSource(f)
		f.sources[0] = referenced
		running.Go(func() { referenced.fetchAll(ctx, s) })
	}
	for _, namespace := range f.namespaces {
		w := &watcher{feed: f, session: s, namespace: namespace, link: s.health.link(f.kind.Info), log: s.log.WithValues("kind", f.kind.String())}
		if namespace != "" {
			w.log = w.log.WithValues("namespace", namespace)
		}
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
}

func (f *feed) offer(object runtime.Object) bool {
	if f.kind.Selector != "" || f.table.State() == store.Off {
		return false
	}
	for _, source := range f.sources {
		if source.offer(object) {
			return true
		}
	}
	return false
}

func (f *feed) finishOffers() {
	if f.table.State() == store.Off {
		return
	}
	for _, namespace := range f.namespaces {
		f.table.Fail(namespace, store.Synced)
	}
}

// watcher fills one namespace of a table, or all of it.
type watcher struct {
	*feed
	*session
	namespace string
	link      *link
	log       logr.Logger

	stream     *stream
	lastServed time.Time
	// said keeps a lasting condition to one log line.
	said string
}

func (w *watcher) run(ctx context.Context) {
	delay := firstRetry
	for {
		started := time.Now()
		served, err := w.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > lastRetry {
			delay = firstRetry
		}
		pause := delay
		delay = min(2*delay, lastRetry)
		switch {
		case err != nil:
			w.failed(err)
		case !served:
			w.absent()
			pause, delay = absentPoll, firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// attempt lists and watches the best served source until that ends.
func (w *watcher) attempt(ctx context.Context) (served bool, err error) {
	chosen, err := w.choose(ctx)
	if err != nil || chosen < 0 {
		return false, err
	}
	source := w.sources[chosen]
	if w.stream == nil || w.stream.source != source {
		if w.stream, err = openStream(ctx, w.session, source, w.kind.Selector, w.namespace, w.link); err != nil {
			return true, err
		}
	}
	w.active.Store(int32(chosen)) //nolint:gosec // A kind has a handful of sources.
	w.stream.onListed = func() { w.say("Watching kind", "apiVersion", source.info().GroupVersionKind().GroupVersion().String()) }

	ctx, cancel := context.WithCancel(ctx)
	var upgrades sync.WaitGroup
	if chosen > 0 {
		upgrades.Go(func() { w.awaitUpgrade(ctx, chosen, cancel) })
	}
	err = w.stream.reflector.ListAndWatchWithContext(logr.NewContext(ctx, w.log.V(1)))
	cancel()
	upgrades.Wait()
	w.lastServed = time.Now()
	if apierrors.IsNotFound(err) {
		return true, nil // The CRD has just gone, which discovery will confirm.
	}
	return true, err
}

// choose returns the index of the first source that the cluster serves, or -1.
func (w *watcher) choose(ctx context.Context) (int, error) {
	for i, source := range w.sources {
		if served, err := w.discovery.serves(ctx, source.info()); err != nil || served {
			return i, err
		}
	}
	return -1, nil
}

func (w *watcher) awaitUpgrade(ctx context.Context, current int, restart func()) {
	ticker := time.NewTicker(upgradePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if chosen, err := w.choose(ctx); err == nil && chosen != current {
				restart()
			}
		}
	}
}

func (w *watcher) absent() {
	w.link.up()
	if time.Since(w.lastServed) < vanishGrace {
		w.table.Fail(w.namespace, store.Absent)
		return
	}
	w.stream = nil
	w.say("The cluster does not serve this kind; it will be watched once its CRD is installed")
	w.table.Replace(w.namespace, nil, store.Absent)
}

func (w *watcher) failed(err error) {
	w.link.down()
	message := "Cannot reach the API server; keeping the objects last seen"
	switch {
	case apierrors.IsForbidden(err):
		message = "Forbidden to watch this kind; the others keep running. Bind the suite's generated role, or switch the kind off"
		w.table.Fail(w.namespace, store.Forbidden)
	case !unanswered(err):
		message = "Cannot list this kind; the others keep running"
		w.table.Fail(w.namespace, store.Failing)
	}
	if w.said != message {
		w.said = message
		w.log.Error(err, message)
	}
}

func (w *watcher) say(message string, keysAndValues ...any) {
	if w.said != message {
		w.said = message
		w.log.Info(message, keysAndValues...)
	}
}

// unanswered reports whether an error says nothing about the request itself.
func unanswered(err error) bool {
	var network net.Error
	return errors.As(err, &network) || apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err)
}
