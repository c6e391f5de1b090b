package derive_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/status"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

type (
	made    struct{ Map *corev1.ConfigMap }
	result  = derive.Result[made]
	secrets = read.Reader[corev1.Secret]
	entry   = netv1.IngressLoadBalancerIngress
)

// rig is a Controller with no manager: the test fills the store and calls Reconcile.
type rig struct {
	*harness.Env
	rt         *suite.Runtime
	row        suite.Row
	controller *derive.Controller[netv1.Ingress, made]
	parent     *netv1.Ingress
	function   func(secrets) result
}

func oneChild(secrets) result {
	return result{Children: made{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}}}}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Env: harness.New(t), row: suite.Row{Suite: "toy", Kind: testrows.Ingresses.Info}, parent: harness.Ingress("web", "web.test", "/", "web"), function: oneChild}
	var err error
	r.rt, err = suite.New(suite.Options{Config: r.ControlPlane.Config, AddToScheme: clientgoscheme.AddToScheme})
	require.NoError(t, err)
	inputs := func(in *suite.Injector) secrets { return suite.Reader(in, testrows.Secrets) }
	r.controller = derive.NewController(r.rt, r.row, &derive.Derive[netv1.Ingress, made]{
		Kind:     testrows.Ingresses,
		Class:    suite.Bind(func(o *netv1.Ingress, _ secrets) bool { return o.Labels["class"] == "" }, inputs),
		Derive:   suite.Bind(func(_ *netv1.Ingress, in secrets) result { return r.function(in) }, inputs),
		Children: []children.Field[made]{children.One(testrows.ConfigMaps, func(m *made) *corev1.ConfigMap { return m.Map })},
		Status: &status.Rule[netv1.Ingress, result, secrets, netv1.IngressStatus]{
			Inputs: inputs, Field: func(o *netv1.Ingress) *netv1.IngressStatus { return &o.Status },
			Compute: func(_ *netv1.Ingress, outcome derive.Outcome[made], _ secrets) (s netv1.IngressStatus, ok bool) {
				s.LoadBalancer.Ingress = []entry{{Hostname: "ours"}}
				return s, outcome.Served
			},
			Merge: func(current, desired netv1.IngressStatus) netv1.IngressStatus {
				others := slices.DeleteFunc(slices.Clone(current.LoadBalancer.Ingress), func(e entry) bool { return e.Hostname == "ours" })
				desired.LoadBalancer.Ingress = append(others, desired.LoadBalancer.Ingress...)
				return desired
			},
		},
	})
	r.rt.Watches.FinishOffers()
	r.Create(r.parent)
	return r
}

func (r *rig) lead() {
	queue := workqueue.NewTypedRateLimitingQueue(r.controller.Source.Options().RateLimiter)
	require.NoError(r.T, r.controller.Source.Start(r.T.Context(), queue))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r.T, r.rt.Terms.Start(ctx)) })
	r.T.Cleanup(func() { stop(); running.Wait(); queue.ShutDown() })
	queue.Get() // The term's first request.
}

// child returns nil if there is none.
func (r *rig) child() *corev1.ConfigMap {
	child := &corev1.ConfigMap{}
	if err := r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.Namespace, Name: "child"}, child); err != nil {
		require.NoError(r.T, client.IgnoreNotFound(err))
		return nil
	}
	return child
}

// reconcile first brings the store up to date.
func (r *rig) reconcile() (reconcile.Result, error) {
	r.Get(r.parent)
	r.rt.Watches.Offer(r.parent.DeepCopy())
	if child := r.child(); child != nil && children.OwnedBy(child, r.parent) {
		r.rt.Store.ObjectsOf(testrows.ConfigMaps.Labelled(children.MakerLabel + "=" + children.Maker(r.row)).View).Put(child)
	}
	return r.controller.Reconcile(r.T.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(r.parent)})
}

func (r *rig) reconcileCleanly() {
	r.T.Helper()
	outcome, err := r.reconcile()
	require.NoError(r.T, err)
	require.Zero(r.T, outcome)
	r.Get(r.parent)
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	r := newRig(t)
	r.reconcileCleanly()
	assert.Nil(t, r.child())
	r.lead()
	r.reconcileCleanly()
	assert.NotNil(t, r.child())
}

func TestChildrenStayUnlessTheFunctionIsSure(t *testing.T) {
	r := newRig(t)
	r.lead()
	r.reconcileCleanly()
	readThenDrop := func(in secrets) result {
		_, _ = in.Get(r.Namespace, "settings")
		return result{}
	}

	r.function = func(secrets) result { return derive.Release[made]() }
	r.reconcileCleanly()
	assert.NotNil(t, r.child(), "released")

	r.function = func(secrets) result { panic("a bug") }
	_, err := r.reconcile()
	require.ErrorIs(t, err, reconcile.TerminalError(nil))
	r.AwaitWarning(r.parent, suite.ReasonInternalError)

	r.function = readThenDrop
	for _, state := range []store.State{store.Waiting, store.Forbidden, store.Synced} {
		require.NotNil(t, r.child(), "before Secrets were %s", state)
		r.rt.Store.ObjectsOf(testrows.Secrets.View).SetState("", state)
		r.reconcileCleanly()
	}
	assert.Nil(t, r.child())
}

func TestABlockedChildIsRetriedWithBackOffAndNoError(t *testing.T) {
	r := newRig(t)
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}}
	r.Create(theirs)
	r.lead()
	for _, wait := range []int64{50, 100, 200} {
		outcome, err := r.reconcile()
		require.NoError(t, err)
		assert.Equal(t, wait, outcome.RequeueAfter.Milliseconds())
	}
	r.Delete(theirs)
	r.reconcileCleanly()
	assert.True(t, children.OwnedBy(r.child(), r.parent))
}

func TestAParentThatLeavesTheClassLosesItsChildrenAndOurPartOfItsStatus(t *testing.T) {
	r := newRig(t)
	r.UpdateStatus(r.parent, func() { r.parent.Status.LoadBalancer.Ingress = []entry{{Hostname: "theirs"}} })
	r.lead()
	r.reconcileCleanly()
	assert.Equal(t, []entry{{Hostname: "theirs"}, {Hostname: "ours"}}, r.parent.Status.LoadBalancer.Ingress)

	r.Update(r.parent, func() { r.parent.Labels = map[string]string{"class": "other"} })
	r.reconcileCleanly()
	assert.Nil(t, r.child())
	assert.Equal(t, []entry{{Hostname: "theirs"}}, r.parent.Status.LoadBalancer.Ingress)
}

func TestRequeueAfterLastsUntilTheNextRunAndYieldsToASoonerRetry(t *testing.T) {
	r := newRig(t)
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}}
	r.Create(theirs)
	r.lead()
	r.function = func(in secrets) result { return result{Children: oneChild(in).Children, RequeueAfter: time.Hour} }
	outcome, err := r.reconcile()
	require.NoError(t, err)
	assert.Equal(t, 50*time.Millisecond, outcome.RequeueAfter)

	r.Delete(theirs)
	outcome, err = r.reconcile()
	require.NoError(t, err)
	assert.InDelta(t, 60, outcome.RequeueAfter.Minutes(), 1)

	r.function = oneChild
	r.reconcileCleanly()
}

func TestAChildThatArrivesWhileTheFunctionRunsIsNotPruned(t *testing.T) {
	r := newRig(t)
	r.lead()
	r.function = func(secrets) result { return result{} }
	r.reconcileCleanly()
	r.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            "child",
		Labels:          map[string]string{children.MakerLabel: children.Maker(r.row)},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r.parent, testrows.Ingresses.GroupVersionKind())},
	}})
	r.function = func(secrets) result {
		r.rt.Store.ObjectsOf(testrows.ConfigMaps.Labelled(children.MakerLabel + "=" + children.Maker(r.row)).View).Put(r.child())
		return result{}
	}
	r.rt.Watches.Offer(r.parent.DeepCopy())
	_, err := r.controller.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(r.parent)})
	require.NoError(t, err)
	require.NotNil(t, r.child(), "the function could not have kept it")

	r.reconcileCleanly()
	assert.Nil(t, r.child())
}
