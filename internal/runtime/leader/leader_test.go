package leader_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

func TestSourceGivesWorkOnlyDuringATerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := leader.NewSource("test", 1, backoff.Exponential{})
		queue := workqueue.NewTypedRateLimitingQueue(source.Options().RateLimiter)
		defer queue.ShutDown()
		require.NoError(t, source.Start(t.Context(), queue))
		never := func(context.Context) (reconcile.Result, error) { return reconcile.Result{}, errors.New("it ran") }

		source.Add(types.NamespacedName{Name: "early"})
		assert.Zero(t, queue.Len())
		_, err := source.DuringTerm(t.Context(), never)
		require.NoError(t, err)

		term, end := context.WithCancel(t.Context())
		var workDone atomic.Bool
		go func() {
			source.Run(term, func() { source.Add(types.NamespacedName{Name: "all"}) })
			assert.True(t, workDone.Load(), "a term outlasts its reconciles")
		}()
		synctest.Wait()
		assert.Equal(t, 1, queue.Len())

		result, err := source.DuringTerm(t.Context(), func(ctx context.Context) (reconcile.Result, error) {
			end()
			<-ctx.Done()
			workDone.Store(true)
			return reconcile.Result{RequeueAfter: time.Second}, ctx.Err()
		})
		require.NoError(t, err, "the end of a term is no failure")
		assert.Zero(t, result)
		synctest.Wait()
		source.Add(types.NamespacedName{Name: "late"})
		assert.Equal(t, 1, queue.Len())
	})
}

func TestQueueRetriesWithBackOffAndStartsEachTermAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var calls []time.Duration
		queue := &leader.Queue[string]{Workers: 1, Retry: backoff.Exponential{First: time.Second, Max: 3 * time.Second}}
		queue.CatchUp = func() { queue.Add("failing") }
		queue.Handle = func(_ context.Context, key string) error {
			assert.Equal(t, "failing", key)
			calls = append(calls, time.Since(start)/time.Second)
			return errors.New("again")
		}
		for range 2 {
			queue.Add("between terms")
			term, end := context.WithTimeout(t.Context(), 7*time.Second)
			queue.Run(term)
			end()
		}
		assert.Equal(t, []time.Duration{0, 1, 3, 6, 7, 8, 10, 13}, calls)
	})
}

func TestAProcessThatHasResignedNeverLeads(t *testing.T) {
	terms := &leader.Terms{}
	terms.Add(func(context.Context) { t.Error("it led") })
	terms.Resign()
	require.NoError(t, terms.Start(t.Context()))
}

func TestALostLeaseEndsOneTermAndIsReleasedOnlyAfterTheWriters(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	lease, key := &coordinationv1.Lease{}, client.ObjectKey{Namespace: "default", Name: "test"}
	holder := func() string {
		assert.NoError(t, plane.Client.Get(t.Context(), key, lease))
		return *lease.Spec.HolderIdentity
	}

	terms := &leader.Terms{Config: plane.Config, Election: leader.Election{Namespace: key.Namespace, Name: key.Name, LeaseDuration: 3 * time.Second}}
	started, heldAtEnd, stopped := make(chan struct{}), make(chan string), make(chan error)
	terms.Add(func(term context.Context) {
		started <- struct{}{}
		<-term.Done()
		heldAtEnd <- holder()
	})
	go func() { stopped <- terms.Start(t.Context()) }()
	<-started
	assert.True(t, terms.Leading())
	self := holder()

	taken := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"holderIdentity":"other","leaseDurationSeconds":3600}}`))
	require.NoError(t, plane.Client.Patch(t.Context(), lease.DeepCopy(), taken))
	assert.Equal(t, "other", <-heldAtEnd)

	require.NoError(t, plane.Client.Delete(t.Context(), lease))
	<-started
	terms.Resign()
	assert.Equal(t, self, <-heldAtEnd)
	require.NoError(t, <-stopped)
	assert.Empty(t, holder())
	assert.False(t, terms.Leading())
}
