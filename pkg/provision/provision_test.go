package provision_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var errRemote = errors.New("the service is down")

func TestFinalizerAndKeyComeFirstAndOwnWritesStartNoPass(t *testing.T) {
	r := newRig(t)
	r.ensure = func(_ context.Context, req *request, _ inputs) (made, error) {
		live := r.get("a")
		assert.Equal(t, []string{finalizer}, live.Finalizers)
		assert.Contains(t, live.Annotations["signalbox.dev/provision.example.com.cleanup"], `"key":"one"`)
		r.provide(req)
		return made{}, nil
	}
	r.create("a", "one")
	stop := r.start()
	r.awaitStatus("a", "provided")
	r.consistently(func() {
		require.EqualValues(t, 1, r.ensures.Load())
	})

	stop()
	r.start()
	r.await("a pass after the restart", func() bool { return r.ensures.Load() == 2 })
	r.consistently(func() {
		require.EqualValues(t, 2, r.writes.Load(), "one for the finalizer and one for the status")
	})
}

func TestTheRemoteGoesWithTheLastMember(t *testing.T) {
	r := newRig(t)
	r.start()
	for _, name := range []string{"a", "b", "c"} {
		r.create(name, "one")
	}
	r.awaitRemote(map[string]string{"one": "a,b,c"})

	r.label("a", "key", "two")
	r.awaitRemote(map[string]string{"one": "b,c", "two": "a"})
	r.label("b", "class", "other")
	r.awaitRemote(map[string]string{"one": "c", "two": "a"})
	r.await("b's release", func() bool { return len(r.get("b").Finalizers)+len(r.get("b").Annotations) == 0 })
	assert.Zero(t, r.deletes.Load())

	r.label("a", "key", provision.Stay)
	r.destroy("c")
	r.awaitGone("c")
	assert.Equal(t, map[string]string{"two": "a"}, r.snapshot())
}

func TestTheFirstPassHasEveryMember(t *testing.T) {
	r := newRig(t)
	const size = 25
	r.ensure = func(_ context.Context, req *request, _ inputs) (made, error) {
		assert.Len(t, req.Members, size)
		return made{}, nil
	}
	for i := range size {
		r.create(fmt.Sprint("m", i), "one")
	}
	r.start()
	r.await("a pass", func() bool { return r.ensures.Load() > 0 })
}

func TestChangesWhileDownAndAnotherControllersFinalizer(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	r.create("moved", "one")
	r.awaitStatus("moved", "provided")
	stop()
	r.label("moved", "key", provision.Stay)
	r.label("moved", "key", "two")
	r.create("inherited", provision.Stay, func(o *netv1.Ingress) { o.Finalizers = []string{former, "example.com/foreign"} })
	r.set(r.namespace+"/inherited", "inherited")
	r.destroy("inherited")

	r.start()
	r.awaitRemote(map[string]string{"two": "moved"})
	r.await("only ours to be removed", func() bool {
		return assert.ObjectsAreEqual([]string{"example.com/foreign"}, r.get("inherited").Finalizers)
	})
}

func TestAFailedReadIsNotLeaving(t *testing.T) {
	r := newRig(t)
	r.start()
	r.create("a", "one")
	r.awaitStatus("a", "provided")
	r.label("a", "class", "unreadable")
	r.awaitEvent("Undecided")
	assert.Equal(t, map[string]string{"one": "a"}, r.snapshot())
	assert.Equal(t, []string{finalizer}, r.get("a").Finalizers)
}

func TestStatusSurvivesAFailureAndAConflict(t *testing.T) {
	r := newRig(t)
	r.settings.FirstRetry = time.Hour
	var created atomic.Int64
	r.ensure = func(_ context.Context, req *request, _ inputs) (made, error) {
		if len(req.Only().Status.LoadBalancer.Ingress) == 0 {
			req.Only().Status = statusOf(fmt.Sprint("id", created.Add(1)))
			r.label("a", "edited", "meanwhile")
		}
		return made{}, errRemote
	}
	r.create("a", "one")
	r.start()
	r.awaitStatus("a", "id1")
	r.awaitEvent("ProvisioningFailed")
	r.await("a pass over the edit", func() bool { return r.ensures.Load() == 2 })
	r.consistently(func() {
		require.EqualValues(t, 1, created.Load())
		require.EqualValues(t, 2, r.ensures.Load(), "the rest waits for the back-off")
	})
}

func TestErrorsAndPanicsAreRetriedAndTerminalFindingsAreNot(t *testing.T) {
	r := newRig(t)
	r.ensure = func(_ context.Context, req *request, _ inputs) (made, error) {
		switch r.ensures.Load() {
		case 0:
			return made{}, errRemote
		case 1:
			panic("a bug")
		case 2:
			return made{}, provision.Wait(time.Millisecond, "the service")
		}
		if req.Only().Object.Labels["fixed"] == "" {
			return made{}, provision.Terminal(report.Refusef("BadName", "spec", "is taken"))
		}
		r.provide(req)
		return made{}, nil
	}
	r.create("a", "one")
	r.start()
	r.awaitEvent("BadName")
	r.consistently(func() {
		require.EqualValues(t, 4, r.ensures.Load())
	})
	r.label("a", "fixed", "yes")
	r.awaitStatus("a", "provided")
}

func TestDeletionWaitsOnWhatItReads(t *testing.T) {
	r := newRig(t)
	r.remove = func(_ context.Context, req *request, in inputs) error {
		if _, err := in.Maps.Get(r.namespace, "user"); !errors.Is(err, read.ErrNotFound) {
			req.Only().Status = statusOf("in-use")
			return provision.Wait(0, "its user")
		}
		r.set(req.Key, "")
		return nil
	}
	user := &corev1.ConfigMap{ObjectMeta: r.meta("user")}
	require.NoError(t, plane.Client.Create(t.Context(), user))
	r.create("a", "one")
	r.start()
	r.awaitStatus("a", "provided")
	r.destroy("a")
	r.awaitStatus("a", "in-use")
	require.NoError(t, plane.Client.Delete(t.Context(), user))
	r.awaitGone("a")
	assert.Empty(t, r.snapshot())
}

func TestAnAdoptedRemoteStaysAndOneCreatedBeforeACrashGoes(t *testing.T) {
	r := newRig(t)
	r.settings.FirstRetry = time.Hour
	r.set("theirs", "somebody")
	r.ensure = func(ctx context.Context, req *request, _ inputs) (made, error) {
		if r.snapshot()[req.Key] != "" {
			req.Found(provision.Whole)
			req.Only().Status = statusOf(string(req.Origin(provision.Whole)))
			return made{}, nil
		}
		if err := req.WillCreate(ctx, provision.Whole); err != nil {
			return made{}, err
		}
		assert.Contains(t, fmt.Sprint(r.get("creator").Annotations), "created")
		r.set(req.Key, "made")
		return made{}, errRemote
	}
	r.create("adopter", "theirs")
	r.create("creator", "ours")
	stop := r.start()
	r.awaitEvent("ProvisioningFailed")
	stop()
	r.start()
	r.awaitStatus("adopter", "adopted")
	r.awaitStatus("creator", "created")
	r.destroy("adopter")
	r.destroy("creator")
	r.awaitGone("adopter")
	r.awaitGone("creator")
	assert.Equal(t, map[string]string{"theirs": "somebody"}, r.snapshot())
}

func TestDriftIsRepaired(t *testing.T) {
	r := newRig(t)
	r.settings.DriftPeriod = 20 * time.Millisecond
	r.create("a", "one")
	r.start()
	r.awaitStatus("a", "provided")
	r.set("one", "edited")
	r.awaitRemote(map[string]string{"one": "a"})
}

func TestFollowRunsWithoutEnsure(t *testing.T) {
	r := newRig(t)
	r.suite = "remote-follow"
	r.follow = func(_ context.Context, _ *request, in inputs) ([]provision.Condition[provision.None], error) {
		found, err := in.Maps.List(r.namespace)
		r.set("targets", fmt.Sprint(len(found)))
		return nil, err
	}
	r.create("a", "one")
	r.start()
	r.awaitRemote(map[string]string{"one": "a", "targets": "0"})
	require.NoError(t, plane.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: r.meta("target")}))
	r.awaitRemote(map[string]string{"one": "a", "targets": "1"})
	assert.EqualValues(t, 1, r.ensures.Load())
}

func TestAConcurrentFollowDoesNotWaitForEnsure(t *testing.T) {
	r := newRig(t)
	r.suite = "remote-concurrent"
	r.ensure = func(ctx context.Context, req *request, _ inputs) (made, error) {
		r.set("first", fmt.Sprint(req.First))
		if !req.First {
			<-ctx.Done()
		}
		return made{}, nil
	}
	r.follow = func(_ context.Context, _ *request, in inputs) ([]provision.Condition[provision.None], error) {
		found, err := in.Maps.List(r.namespace)
		r.set("targets", fmt.Sprint(len(found)))
		return nil, err
	}
	r.create("a", "one")
	r.start()
	r.awaitRemote(map[string]string{"first": "true", "targets": "0"})
	r.label("a", "edited", "yes")
	r.awaitRemote(map[string]string{"first": "false", "targets": "0"})
	require.NoError(t, plane.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: r.meta("target")}))
	r.awaitRemote(map[string]string{"first": "false", "targets": "1"})
}

func TestADomainsFinalizersAreRemovedOnlyFromObjectsOfTheClass(t *testing.T) {
	r := newRig(t)
	for name, class := range map[string]string{"ours": "", "theirs": "other"} {
		r.create(name, name)
		r.label(name, "class", class)
		object := r.get(name)
		object.Finalizers = []string{"earlier.example.com/" + name}
		require.NoError(t, plane.Client.Update(t.Context(), object))
		require.NoError(t, plane.Client.Delete(t.Context(), object))
	}
	r.start()
	r.await("the object to go", func() bool {
		return plane.Client.Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "ours"}, &netv1.Ingress{}) != nil
	})
	r.consistently(func() {
		require.Equal(t, []string{"earlier.example.com/theirs"}, r.get("theirs").Finalizers)
	})
}

func TestASecretShownOnceIsKeptAsAChild(t *testing.T) {
	r := newRig(t)
	var issued atomic.Int64
	r.ensure = func(_ context.Context, _ *request, in inputs) (made, error) {
		if kept, err := in.Secrets.Get(r.namespace, "key"); err == nil {
			return made{Secret: &corev1.Secret{ObjectMeta: r.meta("key"), Data: kept.Data}}, nil
		}
		return made{Secret: &corev1.Secret{ObjectMeta: r.meta("key"), Data: map[string][]byte{"key": fmt.Append(nil, issued.Add(1))}}}, errRemote
	}
	secret := &corev1.Secret{}
	holds := func(value string) func() bool {
		return func() bool {
			secret = &corev1.Secret{}
			_ = plane.Client.Get(t.Context(), client.ObjectKey{Namespace: r.namespace, Name: "key"}, secret)
			return string(secret.Data["key"]) == value
		}
	}
	r.create("a", "one")
	r.start()
	r.await("the child of a failed pass", holds("1"))
	assert.True(t, metav1.IsControlledBy(secret, r.get("a")))
	r.await("the retry", func() bool { return r.ensures.Load() > 1 })
	r.consistently(func() {
		require.EqualValues(t, 1, issued.Load())
	})

	require.NoError(t, plane.Client.Delete(t.Context(), secret))
	r.await("a new key", holds("2"))
	r.label("a", "class", "other")
	r.await("the child to be pruned", holds(""))
}

func TestOnlyTheLeaderProvisions(t *testing.T) {
	r := newRig(t)
	r.election = leader.Election{Namespace: r.namespace, Name: "lease", LeaseDuration: 15 * time.Second}
	r.create("a", "one")
	stop := r.start()
	r.awaitStatus("a", "provided")
	r.start()
	r.consistently(func() {
		require.EqualValues(t, 1, r.ensures.Load())
	})
	stop()
	r.destroy("a")
	r.awaitGone("a")
}

func TestADryRunWritesNothing(t *testing.T) {
	r := newRig(t)
	r.settings.DryRun = true
	r.ensure = func(ctx context.Context, req *request, _ inputs) (made, error) {
		assert.True(t, req.DryRun)
		req.Only().Status = statusOf("provided")
		return made{Secret: &corev1.Secret{ObjectMeta: r.meta("key")}}, req.WillCreate(ctx, provision.Whole)
	}
	r.create("a", "one")
	r.create("b", "two", func(o *netv1.Ingress) { o.Finalizers = []string{finalizer} })
	r.destroy("b")
	r.start()
	r.await("both passes", func() bool { return r.ensures.Load() == 1 && r.deletes.Load() == 1 })
	r.consistently(func() {
		require.Zero(t, r.writes.Load())
	})
}

func TestTheSweepKeepsToItsGuards(t *testing.T) {
	r := newRig(t)
	r.suite = "remote-sweep"
	r.settings.OrphanGrace, r.settings.OrphanLimit = 300*time.Millisecond, 2
	unwatched := newNamespace(t)
	r.create("hidden", "claimed-elsewhere", func(o *netv1.Ingress) { o.Namespace = unwatched })
	r.create("a", "claimed-here")
	for _, key := range []string{"claimed-elsewhere", "claimed-here", "orphan-1", "orphan-2", "orphan-3"} {
		r.set(key, "a")
	}
	var (
		started = time.Now()
		first   sync.Once
	)
	r.remove = func(_ context.Context, req *request, _ inputs) (err error) {
		assert.GreaterOrEqual(t, time.Since(started), r.settings.OrphanGrace)
		assert.Equal(t, []provision.Remote{{Key: req.Key, ID: req.Key}}, req.Orphans)
		if first.Do(func() { err = provision.Wait(time.Millisecond, "the service") }); err == nil {
			r.set(req.Key, "")
		}
		return err
	}
	stop := r.start()
	r.await("two deletions", func() bool { return len(r.snapshot()) == 3 })
	r.consistently(func() {
		require.Len(t, r.snapshot(), 3, "the limit")
	})
	stop()

	r.settings.KeepOrphans, r.settings.DriftPeriod, r.settings.OrphanGrace = true, 10*time.Millisecond, time.Millisecond
	r.lists.Store(0)
	stop = r.start()
	r.await("several sweeps", func() bool { return r.lists.Load() > 5 })
	require.Len(t, r.snapshot(), 3, "KeepOrphans")
	stop()

	r.settings.KeepOrphans = false
	r.start()
	r.awaitRemote(map[string]string{"claimed-elsewhere": "a", "claimed-here": "a"})
	r.consistently(func() {
		require.Len(t, r.snapshot(), 2)
	})
}
