// Package hostkeeper has hosts stay with their owners across replicas and restarts.
//
// Each replica decides at once, by what it has seen, so no route waits for a write. The leader then stores
// its decisions in Leases, the one kind that the manager may write for itself. A replica reads them before
// it serves, and again for as long as they differ from its own. What is stored wins.
package hostkeeper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	callTimeout  = 10 * time.Second
	flushTimeout = 2 * time.Second
	// roundPause gathers a burst of new hosts into one write for each Lease.
	roundPause = time.Second
	// repairPeriod is how long a Lease that somebody has deleted stays missing.
	repairPeriod = 10 * time.Minute
)

var (
	loadRetry = backoff.Exponential{First: 100 * time.Millisecond, Max: 2 * time.Second}
	syncRetry = backoff.Exponential{First: time.Second, Max: 30 * time.Second}
)

// Model is the part of a routetable.Model that knows whose hosts are.
type Model interface {
	KeepHosts(changed func(routetable.HostRecord))
	MayAdopt(record routetable.HostRecord) bool
	AdoptHost(record routetable.HostRecord, seenBefore bool)
	ReleaseHosts()
}

type keeper struct {
	rt     *suite.Runtime
	engine *mirror.Engine
	model  Model
	// leases is empty if there is no namespace for them.
	leases []*lease
	// loaded is closed once the Leases have been read, and applied once the first list is served.
	loaded, applied chan struct{}
	changed         chan struct{}

	// syncing lets one round run at a time, and guards lastFailure.
	syncing     sync.Mutex
	lastFailure string

	mu sync.Mutex
	// releases has the Unix seconds at which a hold ends.
	releases map[int64]bool
}

func newKeeper(rt *suite.Runtime, engine *mirror.Engine, model Model, election types.NamespacedName) *keeper {
	return &keeper{
		rt: rt, engine: engine, model: model, leases: newLeases(election), releases: map[int64]bool{},
		loaded: make(chan struct{}), applied: make(chan struct{}), changed: make(chan struct{}, 1),
	}
}

// Keep runs with a manager. Call it before the rows are set up, so that the stored owners precede every route.
// The Leases are named after the election's. Without a namespace, owners last only as long as the process.
func Keep(rt *suite.Runtime, engine *mirror.Engine, model Model, election types.NamespacedName) {
	k := newKeeper(rt, engine, model, election)
	engine.Do(func() {
		<-k.loaded
		k.adoptStored()
	})
	engine.OnApplied(func() {
		model.KeepHosts(k.note)
		engine.Do(func() { close(k.applied) })
	})
	rt.Go(k.run)
	rt.Go(k.releaseHolds)
	rt.Terms.Add(k.lead)
}

// Read gives an offline model the owners that a running installation has stored, as far as the user may read them.
func Read(rt *suite.Runtime, engine *mirror.Engine, model Model, election types.NamespacedName) {
	k := newKeeper(rt, engine, model, election)
	engine.Do(func() {
		if err := k.load(context.Background()); err != nil {
			rt.Log.Error(err, "Cannot read whose hosts are, so the age of objects decides")
		}
		k.adoptStored()
	})
}

func (k *keeper) load(ctx context.Context) error {
	for _, l := range k.leases {
		object, err := l.get(ctx, k.rt.Client)
		if err != nil {
			return err
		}
		l.lastRead = object.Annotations[annotation]
	}
	return nil
}

func (k *keeper) adoptStored() {
	for _, l := range k.leases {
		for _, record := range decode(l.lastRead) {
			k.model.AdoptHost(record, false)
		}
	}
}

// note runs on the engine's goroutine.
func (k *keeper) note(record routetable.HostRecord) {
	if record.HeldUntil != 0 {
		k.mu.Lock()
		k.releases[record.HeldUntil] = true
		k.mu.Unlock()
	}
	if len(k.leases) > 0 {
		k.leases[leaseIndex(record.Host)].set(record)
		k.wake()
	}
}

func (k *keeper) wake() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

func (k *keeper) releaseHolds(ctx context.Context) error {
	for backoff.Sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second))) {
		if k.takeDueReleases() {
			k.engine.Do(k.model.ReleaseHosts)
		}
	}
	return nil
}

func (k *keeper) takeDueReleases() (due bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now().Unix()
	for at := range k.releases {
		if at <= now {
			delete(k.releases, at)
			due = true
		}
	}
	return due
}

func (k *keeper) run(ctx context.Context) error {
	k.loadUntilDone(ctx)
	close(k.loaded)
	if len(k.leases) == 0 {
		k.rt.Log.Info("Hosts keep their owners only until this process ends; set --runtime-namespace to store them")
		return nil
	}
	select {
	case <-k.applied:
	case <-ctx.Done():
	}
	unsettledRounds := 0
	for ctx.Err() == nil {
		wait := repairPeriod
		if settled := k.syncAll(ctx, k.rt.Terms.Leading()); !settled {
			wait = syncRetry.Delay(unsettledRounds)
			unsettledRounds++
		}
		next := time.After(wait)
		backoff.Sleep(ctx, roundPause)
		select {
		case <-ctx.Done():
		case <-k.changed:
			unsettledRounds = 0
		case <-next:
			if wait == repairPeriod {
				k.doubtAll()
			}
		}
	}
	return nil
}

// loadUntilDone keeps the replica from serving meanwhile, since it could give a host to the wrong namespace.
func (k *keeper) loadUntilDone(ctx context.Context) {
	for failures := 0; ; failures++ {
		err := k.load(ctx)
		k.report(ctx, err)
		// Who may not read the Leases has never written them.
		if err == nil || apierrors.IsForbidden(err) || !backoff.Sleep(ctx, loadRetry.Delay(failures)) {
			return
		}
	}
}

// lead stores what the last leader did not, and at the term's end what the pause between rounds has held back.
func (k *keeper) lead(term context.Context) {
	select {
	case <-k.applied:
	case <-term.Done():
		return
	}
	k.wake()
	<-term.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(term), flushTimeout)
	defer cancel()
	k.syncAll(ctx, true)
}

func (k *keeper) doubtAll() {
	for _, l := range k.leases {
		l.unsettled.Store(true)
	}
}

// syncAll reports whether every Lease now says what this replica has decided.
func (k *keeper) syncAll(ctx context.Context, mayWrite bool) (settled bool) {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	settled = true
	var failure error
	for _, l := range k.leases {
		if !l.unsettled.Swap(false) {
			continue
		}
		agrees, err := k.sync(ctx, l, mayWrite)
		if !agrees {
			l.unsettled.Store(true)
			settled = false
		}
		// A conflict only means that another replica wrote first.
		if failure == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			failure = err
		}
	}
	k.report(ctx, failure)
	return settled
}

func (k *keeper) sync(ctx context.Context, l *lease, mayWrite bool) (agrees bool, err error) {
	object, err := l.get(ctx, k.rt.Client)
	if err != nil {
		return false, err
	}
	stored := object.Annotations[annotation]
	if err := k.adopt(ctx, l.disagreements(stored)); err != nil {
		return false, err
	}
	l.lastRead = stored
	wanted, leftOut := encode(l.records())
	if wanted == stored || !mayWrite {
		return wanted == stored, nil
	}
	if err := l.put(ctx, k.rt.Client, object, wanted); err != nil {
		return false, err
	}
	l.lastRead = wanted
	if leftOut > 0 {
		k.rt.Log.Info("There are too many hosts to store every owner; those of the namespaces with the most are left out", "lease", l.name, "leftOut", leftOut)
	}
	return true, nil
}

func (k *keeper) adopt(ctx context.Context, records []storedRecord) error {
	records = slices.DeleteFunc(records, func(record storedRecord) bool { return !k.model.MayAdopt(record.HostRecord) })
	if len(records) == 0 {
		return nil
	}
	done := make(chan struct{})
	k.engine.Do(func() {
		defer close(done)
		for _, record := range records {
			k.model.AdoptHost(record.HostRecord, record.seenBefore)
		}
	})
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// report logs a failure once, however often it repeats.
func (k *keeper) report(ctx context.Context, err error) {
	if err == nil {
		k.lastFailure = ""
		return
	}
	if err.Error() != k.lastFailure && !errors.Is(ctx.Err(), context.Canceled) {
		k.rt.Log.Error(err, "Cannot read or store whose hosts are; this needs the role leader-election")
	}
	k.lastFailure = err.Error()
}
