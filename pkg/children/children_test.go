package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

type wanted struct {
	Maps   []*corev1.ConfigMap
	Shared []children.Shared[corev1.Secret]
	Edits  []children.Edit[netv1.Ingress]
}

// rig is a Syncer with no manager: the test says when the store sees what the API server has.
type rig struct {
	*harness.Env
	syncer        *children.Syncer[wanted]
	maps, secrets *store.Objects
	woken         []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Env: harness.New(t)}
	rt, err := suite.New(suite.Options{Config: r.ControlPlane.Config, AddToScheme: clientgoscheme.AddToScheme})
	require.NoError(t, err)
	row := suite.Row{Suite: "toy", Kind: testrows.Ingresses.Info}
	r.syncer = children.NewSyncer(rt, row, []children.Field[wanted]{
		children.Many(testrows.ConfigMaps, func(w *wanted) []*corev1.ConfigMap { return w.Maps }),
		children.Shares(testrows.Secrets, func(w *wanted) []children.Shared[corev1.Secret] { return w.Shared }),
		children.Edits(testrows.Ingresses, func(w *wanted) []children.Edit[netv1.Ingress] { return w.Edits }),
	}, func(parent store.Key) { r.woken = append(r.woken, parent.Name) })
	rt.Watches.FinishOffers()
	r.maps = rt.Store.ObjectsOf(testrows.ConfigMaps.Labelled(children.MakerLabel + "=" + children.Maker(row)).View)
	r.secrets = rt.Store.ObjectsOf(testrows.Secrets.Labelled(children.MakerLabel + "=" + children.SharedMaker).View)
	return r
}

func (r *rig) parent(name string) *netv1.Ingress {
	parent := harness.Ingress(name, "web.test", "/", "web")
	r.Create(parent)
	return parent
}

func (r *rig) sync(parent *netv1.Ingress, w wanted, pruning children.Pruning) children.Outcome {
	r.T.Helper()
	outcome, err := r.syncer.Sync(r.T.Context(), parent, &w, pruning)
	require.NoError(r.T, err)
	return outcome
}

// see reads an object into its table.
func see[O client.Object](r *rig, table *store.Objects, object O, name string) O {
	object.SetName(name)
	r.Get(object)
	stored, _ := object.DeepCopyObject().(client.Object)
	table.Put(stored)
	return object
}

func (r *rig) exists(object client.Object) bool {
	err := r.Client.Get(r.T.Context(), client.ObjectKeyFromObject(object), object)
	require.NoError(r.T, client.IgnoreNotFound(err))
	return err == nil
}

func maps(data map[string]string, names ...string) (w wanted) {
	for _, name := range names {
		w.Maps = append(w.Maps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	return w
}

func TestAChildIsWrittenOnlyWhenItDiffers(t *testing.T) {
	r := newRig(t)
	parent, both := r.parent("web"), maps(map[string]string{"a": "1", "b": "2"}, "child")
	assert.Equal(t, children.Outcome{Wrote: true}, r.sync(parent, both, children.Pruning{}))
	assert.Zero(t, r.sync(parent, both, children.Pruning{}), "the store has yet to see it")
	child := see(r, r.maps, &corev1.ConfigMap{}, "child")
	assert.True(t, children.OwnedBy(child, parent))
	assert.Equal(t, []string{"web"}, r.woken)
	assert.Zero(t, r.sync(parent, both, children.Pruning{}))

	r.Update(child, func() { child.Data["a"], child.Data["extra"], child.Labels["theirs"] = "edited", "3", "kept" })
	see(r, r.maps, &corev1.ConfigMap{}, "child")
	assert.True(t, r.sync(parent, both, children.Pruning{}).Wrote)
	child = see(r, r.maps, &corev1.ConfigMap{}, "child")
	assert.Equal(t, map[string]string{"a": "1", "b": "2", "extra": "3"}, child.Data, "ours is repaired, and theirs stays")
	assert.Equal(t, "kept", child.Labels["theirs"])

	r.sync(parent, maps(map[string]string{"a": "1"}, "child"), children.Pruning{})
	assert.Equal(t, map[string]string{"a": "1", "extra": "3"}, see(r, r.maps, &corev1.ConfigMap{}, "child").Data, "a field that is no longer wanted goes")
}

func TestPruningSparesWhatIsKeptAndWhatIsAnothers(t *testing.T) {
	r := newRig(t)
	parent, other := r.parent("web"), r.parent("other")
	r.sync(parent, maps(nil, "kept", "dropped"), children.Pruning{})
	kept, dropped := see(r, r.maps, &corev1.ConfigMap{}, "kept"), see(r, r.maps, &corev1.ConfigMap{}, "dropped")

	outcome := r.sync(other, maps(map[string]string{"by": "other"}, "kept"), children.Pruning{})
	assert.True(t, outcome.Blocked && outcome.Incomplete && !outcome.Wrote, "%+v", outcome)
	require.Len(t, outcome.Findings, 1)
	assert.Equal(t, children.ReasonConflict, outcome.Findings[0].Reason)

	recreated := parent.DeepCopy()
	recreated.UID = other.UID
	assert.Zero(t, r.sync(recreated, wanted{}, children.Pruning{}), "the owner is told by UID")
	assert.Zero(t, r.sync(parent, wanted{}, children.Pruning{Off: true}))
	assert.Zero(t, r.sync(parent, wanted{}, children.Pruning{Refused: true}))
	r.sync(parent, wanted{}, children.Pruning{Keep: []string{"kept"}})
	assert.True(t, r.exists(kept))
	assert.False(t, r.exists(dropped))
}

func TestAChildThatWasDeletedUnseenWakesItsParent(t *testing.T) {
	r := newRig(t)
	parent, child := r.parent("web"), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}}
	r.sync(parent, maps(nil, "child"), children.Pruning{})
	r.Get(child)
	r.Delete(child)
	r.maps.ReportIfMissed(child)
	assert.Equal(t, []string{"web"}, r.woken)
	assert.True(t, r.sync(parent, maps(nil, "child"), children.Pruning{}).Wrote)
}

func TestASharedObjectGoesWithItsLastParent(t *testing.T) {
	r := newRig(t)
	first, second := r.parent("first"), r.parent("second")
	share := func(value string) wanted {
		return wanted{Shared: []children.Shared[corev1.Secret]{{Object: &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "shared"}, StringData: map[string]string{"by": value},
		}}}}
	}
	r.sync(first, share("first"), children.Pruning{})
	see(r, r.secrets, &corev1.Secret{}, "shared")
	r.sync(second, share("second"), children.Pruning{})
	secret := see(r, r.secrets, &corev1.Secret{}, "shared")
	assert.Len(t, secret.OwnerReferences, 2)
	assert.Equal(t, "first", string(secret.Data["by"]))

	r.sync(first, wanted{}, children.Pruning{})
	assert.Len(t, see(r, r.secrets, &corev1.Secret{}, "shared").OwnerReferences, 1)
	r.sync(second, wanted{}, children.Pruning{})
	assert.False(t, r.exists(secret))
}

func TestAnEditOfAStaleObjectConflicts(t *testing.T) {
	r := newRig(t)
	const finalizer = "example.com/hold"
	parent := r.parent("web")
	stale := parent.DeepCopy()
	assert.True(t, r.sync(parent, wanted{Edits: children.WithFinalizer(parent, finalizer)}, children.Pruning{}).Wrote)
	_, err := r.syncer.Sync(t.Context(), stale, &wanted{Edits: children.WithFinalizer(stale, "example.com/other")}, children.Pruning{})
	require.ErrorContains(t, err, "has been modified")

	r.Get(parent)
	assert.Equal(t, []string{finalizer}, parent.Finalizers)
	assert.Empty(t, children.WithFinalizer(parent, finalizer))
	assert.True(t, r.sync(parent, wanted{Edits: children.WithoutFinalizer(parent, finalizer)}, children.Pruning{}).Wrote)
}
