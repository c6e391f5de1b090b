package store_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

var byApp = read.ByLabel[corev1.Secret]("app")

// rig is one table with one tracked reader.
type rig struct {
	*store.Table[corev1.Secret]
	context *store.ReadContext
	tracker store.Tracker
	woken   atomic.Bool
}

func newRig(namespaces ...string) *rig {
	r := &rig{context: &store.ReadContext{Store: store.New(), Serving: true}}
	r.Table = store.TableOf(r.context.Store, kind.New[corev1.Secret](kind.Info{Kind: "Secret", Namespaced: true}))
	r.Expect(namespaces, false)
	r.tracker.Wake = func() { r.woken.Store(true) }
	return r
}

func (r *rig) get(namespace, name string) (found *corev1.Secret, reads store.Reads, err error) {
	reads = r.context.Track(&r.tracker, func() { found, err = store.ReaderOf[corev1.Secret](r.Objects, r.context).Get(namespace, name) })
	return found, reads, err
}

// wakes reports whether the change woke the reader.
func (r *rig) wakes(change func()) bool {
	r.woken.Store(false)
	change()
	return r.woken.Load()
}

func secret(namespace, name, app string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}}
}

func TestOnlyWhatWasLastReadWakesAReader(t *testing.T) {
	r := newRig("")
	r.SetState("", store.Synced)
	_, _, err := r.get("a", "wanted")
	require.ErrorIs(t, err, read.ErrNotFound)
	assert.False(t, r.wakes(func() { r.Put(secret("a", "other", "web")) }))
	assert.True(t, r.wakes(func() { r.Put(secret("a", "wanted", "db")) }), "a read that found nothing counts")

	r.context.Track(&r.tracker, func() {
		found, err := store.ReaderOf[corev1.Secret](r.Objects, r.context).Find(byApp, "a", "web")
		require.NoError(t, err)
		require.Len(t, found, 1)
	})
	assert.False(t, r.wakes(func() { r.Delete(store.Key{Namespace: "a", Name: "wanted"}) }), "the earlier read is forgotten")
	assert.False(t, r.wakes(func() { r.Put(secret("b", "other", "web")) }))
	assert.True(t, r.wakes(func() { r.Put(secret("a", "other", "db")) }), "an object left the index key")
}

func TestAReadSaysHowFarItCanBeTrusted(t *testing.T) {
	r := newRig("a", "b")
	_, reads, err := r.get("a", "x")
	require.ErrorIs(t, err, read.ErrPending)
	assert.True(t, reads.Pending)

	assert.True(t, r.wakes(func() { r.Fail("a", store.Forbidden) }))
	r.Put(secret("b", "x", ""))
	r.SetState("b", store.Synced)
	_, reads, err = r.get("a", "x")
	require.ErrorIs(t, err, read.ErrUnavailable)
	assert.True(t, reads.Unavailable)

	r.Fail("b", store.Forbidden)
	r.SetState("a", store.Synced)
	_, _, err = r.get("b", "x")
	require.NoError(t, err, "a later failure, or another namespace's list, takes nothing away")
	assert.Equal(t, store.Synced, r.State())

	_, _, err = newRig().get("a", "x")
	assert.ErrorIs(t, err, read.ErrUnavailable, "no row watches the kind")
}

func TestOnlyReferencedObjectsAreFetchedAndKept(t *testing.T) {
	r, key := newRig(""), store.Key{Namespace: "a", Name: "tls"}
	var fetches []string
	r.FetchOnDemand(func(key store.Key) { fetches = append(fetches, key.Name) })
	r.PutVersion(key, "1")
	r.PutVersion(store.Key{Namespace: "a", Name: "helm"}, "1")
	r.SetState("", store.Synced)

	_, _, err := r.get("a", "tls")
	require.ErrorIs(t, err, read.ErrPending)
	assert.True(t, r.wakes(func() { r.Fetched(key, nil, errors.New("etcd is away")) }))
	_, _, err = r.get("a", "tls")
	require.ErrorIs(t, err, read.ErrUnavailable)
	assert.True(t, r.wakes(func() { r.Fetched(key, secret("a", "tls", "first"), nil) }))

	r.PutVersion(key, "2")
	r.PutVersion(store.Key{Namespace: "a", Name: "helm"}, "2")
	r.Fetched(key, nil, errors.New("etcd is away"))
	found, _, err := r.get("a", "tls")
	require.NoError(t, err, "the last copy outlives a failed fetch")
	assert.Equal(t, "first", found.Labels["app"])
	assert.Equal(t, []string{"tls", "tls"}, fetches)

	assert.True(t, r.wakes(func() { r.Delete(key) }))
	assert.False(t, r.Fetched(key, secret("a", "tls", "late"), nil), "a fetch cannot bring a deleted object back")
	r.PutVersion(key, "3")
	r.Fetched(key, secret("a", "tls", "again"), nil)
	require.NotNil(t, r.Peek(key))
	r.context.Store.Forget(&r.tracker)
	assert.Nil(t, r.Peek(key), "it goes with its last reader")
}

func TestAnObjectIsHiddenOnceItsDeletionTimeHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, going := newRig(""), secret("a", "x", "")
		going.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Minute)))
		r.Put(going)
		r.SetState("", store.Synced)
		_, _, err := r.get("a", "x")
		require.NoError(t, err)
		assert.True(t, r.wakes(func() {
			time.Sleep(time.Minute)
			synctest.Wait()
		}))
		_, _, err = r.get("a", "x")
		require.ErrorIs(t, err, read.ErrNotFound)
		r.context.Serving = false
		_, _, err = r.get("a", "x")
		assert.NoError(t, err, "a shape with finalizers still sees it")
	})
}
