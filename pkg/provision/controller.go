package provision

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/status"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

// Controller is the control flow behind the generated reconciler of a Provision row.
type Controller[T, S, C any] struct {
	*Row[T, S, C]
	// Source asks for a key when one of its objects, a child or anything that its functions read changes.
	Source *leader.Source

	rt       *suite.Runtime
	settings Settings
	log      logr.Logger
	table    *store.Table[T]
	// annotation holds an object's record.
	annotation string
	// statusWriter is nil if the row writes no status.
	statusWriter *status.Writer
	count        suite.Results
	orphans      orphanMetrics
	unsettled    unsettledSteps
	// Ensure and Follow each replace only their own findings.
	reporter, followReporter *events.Reporter

	syncer *children.Syncer[C]
	// childWrites is shared by writers of children, and excludes them while the syncer catches up.
	childWrites sync.RWMutex
	// crossNamespace queues the parents that may have left children in other namespaces.
	crossNamespace leader.Queue[store.Key]

	// followers queues the keys of a Concurrent row whose Follow is due.
	followers leader.Queue[string]

	current atomic.Pointer[term[T, S, C]]
}

// NewController registers the row's watches and functions with the runtime.
func NewController[T, S, C any](rt *suite.Runtime, row suite.Row, p *Row[T, S, C]) *Controller[T, S, C] {
	settings := suite.OptionalSetting[Settings](rt).withDefaults()
	r := &Controller[T, S, C]{
		Row: p, Source: leader.NewSource(row.Identity, workers, settings.retry()), rt: rt, settings: settings,
		log:            rt.Log.WithValues("suite", row.Suite, "kind", row.Kind.Kind),
		table:          watch.Add(rt.Watches, p.Kind, p.Watch),
		annotation:     recordAnnotation(p.Finalizers[0]),
		count:          rt.Reconciles(row),
		unsettled:      newUnsettledSteps(rt, row),
		reporter:       rt.Events.Reporter(row.Suite, row.Kind.Kind),
		followReporter: rt.Events.Reporter(row.Suite, row.Kind.Kind),
	}
	if p.Status != nil {
		r.statusWriter = status.NewWriter(rt, row, watch.ServedAs(rt.Watches, p.Kind))
	}
	r.syncer = children.NewSyncer(rt, row, p.Children, r.childChanged)
	if len(p.Children) > 0 && !r.settings.DryRun {
		r.sweepCrossNamespace()
	}
	injector := r.syncer.NewInjector()
	r.syncer.ShowUnlabelled(injector) // Learns which kinds of children are read.
	r.newClassifier(injector)
	p.Ensure.check(injector)
	p.Delete.check(injector)
	p.Follow.check(injector)
	p.Sweep.check(injector)
	if p.Sweep.given() {
		r.orphans = newOrphanMetrics(rt, row)
	}
	r.table.OnChange(func(change store.Change) {
		if t := r.current.Load(); t != nil {
			t.changed(change.Key)
		}
	})
	rt.Terms.Add(r.lead)
	if p.Concurrent && p.Follow.given() {
		r.followers.Workers, r.followers.Handle, r.followers.CatchUp = workers, r.followConcurrently, func() {}
		rt.Terms.Add(r.followers.Run)
	}
	return r
}

// Reconcile makes one pass over the key that the request spells, which by default is an object's
// namespace/name. It does nothing unless this replica leads. A failure becomes an Event and a RequeueAfter.
func (r *Controller[T, S, C]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	return r.Source.DuringTerm(ctx, func(ctx context.Context) (reconcile.Result, error) {
		t, key := r.current.Load(), req.Name
		if req.Namespace != "" {
			key = req.String()
		}
		if t == nil {
			return reconcile.Result{}, nil // The term is about to add every key.
		}
		return t.reconcile(ctx, key), nil
	})
}

func (r *Controller[T, S, C]) enqueue(key string) {
	if namespace, name, cut := strings.Cut(key, "/"); cut && namespace != "" {
		r.Source.Add(store.Key{Namespace: namespace, Name: name})
	} else {
		r.Source.Add(store.Key{Name: key})
	}
}
