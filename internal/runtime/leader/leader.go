// Package leader runs the work that writes, on one replica at a time. Losing
// the lease ends that work and nothing else, and the replica campaigns again.
package leader

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const releaseTimeout = 2 * time.Second

// Election names the lease to hold. The zero value means no election: the process leads while its manager does.
type Election struct {
	Namespace string
	Name      string
	// LeaseDuration is how long others wait for a silent leader. It gives up after two thirds of that.
	LeaseDuration time.Duration
}

// Terms starts its writers anew for each term of leadership. It is a manager.Runnable
// that needs leader election, so with no Election of its own it follows its manager's.
type Terms struct {
	Election Election
	Config   *rest.Config
	Log      logr.Logger

	writers []func(context.Context)
	leading atomic.Bool

	mu       sync.Mutex
	resigned bool
	stop     func()
}

// Add registers a writer, before Start. It must return when its context ends,
// and catch up on whatever happened between terms.
func (t *Terms) Add(writer func(context.Context)) { t.writers = append(t.writers, writer) }

// Leading reports whether a term is running.
func (t *Terms) Leading() bool { return t.leading.Load() }

// Resign ends leadership for good, for a process that goes on following the cluster while it drains.
func (t *Terms) Resign() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resigned = true
	if t.stop != nil {
		t.stop()
	}
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Terms) NeedLeaderElection() bool { return true }

// Start campaigns until ctx ends or Resign is called. It then stops the writers and releases the lease.
func (t *Terms) Start(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t.mu.Lock()
	resigned := t.resigned
	t.stop = stop
	t.mu.Unlock()
	if resigned {
		return nil
	}
	if t.Election.Name == "" {
		t.serve(ctx)
		return nil
	}
	lock, err := newLock(t.Config, t.Election)
	if err != nil {
		return fmt.Errorf("preparing the lease: %w", err)
	}
	log := t.Log.WithValues("lease", lock.Describe(), "identity", lock.Identity())
	for ctx.Err() == nil {
		if err := t.campaign(ctx, lock, t.Election, log); err != nil {
			return err
		}
	}
	if err := release(context.WithoutCancel(ctx), lock); err != nil {
		log.Error(err, "Cannot release the lease; the next leader waits for it to expire")
	}
	return nil
}

func (t *Terms) campaign(ctx context.Context, lock resourcelock.Interface, election Election, log logr.Logger) error {
	won := make(chan context.Context, 1)
	// ReleaseOnCancel stays off: it would free the lease before the writers have stopped.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: election.LeaseDuration,
		RenewDeadline: election.LeaseDuration * 2 / 3,
		RetryPeriod:   election.LeaseDuration * 2 / 15,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("preparing the election: %w", err)
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		elector.Run(logr.NewContext(ctx, log.V(1)))
	}()
	select {
	case term := <-won:
		log.Info("Leading")
		t.serve(term) //nolint:contextcheck // The elector derives it from ctx.
		log.Info("No longer leading")
		<-over
	case <-over:
	}
	return nil
}

func (t *Terms) serve(term context.Context) {
	t.leading.Store(true)
	defer t.leading.Store(false)
	var running sync.WaitGroup
	for _, writer := range t.writers {
		running.Go(func() { writer(term) })
	}
	<-term.Done()
	running.Wait()
}

func newLock(config *rest.Config, election Election) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	// One hung request must not use up the whole renewal deadline.
	config.Timeout = max(election.LeaseDuration/3, time.Second)
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: election.Namespace, Name: election.Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}, nil
}

func release(ctx context.Context, lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	var err error
	// A renewal that was cancelled may still land, and make the first try conflict.
	for range 3 {
		var record *resourcelock.LeaderElectionRecord
		record, _, err = lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return ignoreNotFound(err)
		}
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
		err = lock.Update(ctx, *record)
		if err == nil {
			break
		}
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
