package watch_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/suite"
	"github.com/signalbox-dev/signalbox/pkg/watch"
)

func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }

func mayRead(namespace string, resources ...string) controlplane.Role {
	return controlplane.Role{Namespace: namespace, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: resources, Verbs: []string{"get", "list", "watch"}}}}
}

func awaitState(e *harness.Env, table *store.Objects, want store.State) {
	e.T.Helper()
	e.Await("the state "+want.String(), func() error { return harness.Want(table.State() == want, "it is %s", table.State()) })
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"big": "value"}}
}

func TestSyncedMeansStoredAndTheStoreSharesTheCachesObjects(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const count = 600
	for i := range count {
		e.Create(configMap(fmt.Sprint("map-", i)))
	}
	rt, err := suite.New(suite.Options{Config: e.ControlPlane.Config, AddToScheme: clientgoscheme.AddToScheme})
	require.NoError(t, err)
	table, stored, storedAtSync := rt.Store.ObjectsOf(testrows.ConfigMaps.View), 0, make(chan int, 1)
	table.OnChange(func(change store.Change) {
		if change.Key.Namespace == e.Namespace {
			stored++
		}
	})
	rt.Store.OnStateChange(func() { storedAtSync <- stored })
	var objects cache.Cache
	testrows.Start(t, rt, []suite.Row{testrows.Mirror(t, testrows.ConfigMaps)}, func(mgr ctrl.Manager) error {
		objects = mgr.GetCache()
		return nil
	})
	assert.Equal(t, count, <-storedAtSync)

	informer, err := objects.GetInformer(t.Context(), &corev1.ConfigMap{})
	require.NoError(t, err)
	cached, _, err := informer.(toolscache.SharedInformer).GetStore().GetByKey(e.Namespace + "/map-0")
	require.NoError(t, err)
	assert.Same(t, cached, table.Peek(store.Key{Namespace: e.Namespace, Name: "map-0"}))
	assert.Empty(t, cached.(*corev1.ConfigMap).ManagedFields)
}

func TestAForbiddenNamespaceHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	seen := configMap("seen")
	e.Create(seen)
	rt, err := suite.New(suite.Options{
		Config: e.Credentials(mayRead(e.Namespace, "configmaps")), AddToScheme: clientgoscheme.AddToScheme, Namespaces: []string{e.Namespace, "default"},
	})
	require.NoError(t, err)
	testrows.Start(t, rt, []suite.Row{testrows.Mirror(t, testrows.ConfigMaps)}, nil)
	table := rt.Store.ObjectsOf(testrows.ConfigMaps.View)
	awaitState(e, table, store.Forbidden)
	assert.NotNil(t, table.Peek(client.ObjectKeyFromObject(seen)))
}

func TestSomebodyElsesCacheIsNeitherChangedNorHeldUp(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	shared, secret := configMap("shared"), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls", Annotations: map[string]string{lastApplied: "{}"}}}
	shared.Annotations = secret.Annotations
	e.Create(shared, secret)
	mgr, err := ctrl.NewManager(e.Credentials(mayRead(e.Namespace, "configmaps", "secrets")), ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{e.Namespace: {}}, DefaultUnsafeDisableDeepCopy: new(true)},
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	rt, err := suite.New(suite.Options{Config: mgr.GetConfig(), HTTPClient: mgr.GetHTTPClient(), AddToScheme: func(*apiruntime.Scheme) error { return nil }, Namespaces: []string{e.Namespace}})
	require.NoError(t, err)
	maps, secrets := testrows.Mirror(t, testrows.ConfigMaps), testrows.Mirror(t, testrows.Secrets)
	maps.Register = mirror.Mirror[corev1.ConfigMap]{Kind: testrows.ConfigMaps, Watch: watch.Options[corev1.ConfigMap]{Trim: func(m *corev1.ConfigMap) { clear(m.Data) }}}.Register
	secrets.Register = mirror.Mirror[corev1.Secret]{Kind: testrows.Secrets, Watch: watch.Options[corev1.Secret]{OnlyReferenced: true}}.Register
	require.NoError(t, rt.Setup([]suite.Row{maps, secrets, testrows.Mirror(t, testrows.Services)}))
	require.NoError(t, rt.SetupWithManager(mgr))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, mgr.Start(ctx)) })
	defer running.Wait()
	defer stop()

	awaitState(e, rt.Store.ObjectsOf(testrows.Services.View), store.Forbidden)
	e.Await("readiness", rt.Ready)
	assert.True(t, mgr.GetCache().WaitForCacheSync(ctx), "the manager's own controllers wait for this")

	table, key := store.TableOf(rt.Store, testrows.ConfigMaps), client.ObjectKeyFromObject(shared)
	assert.Empty(t, table.Peek(key).Data)
	assert.Empty(t, table.Peek(key).Annotations)
	var theirs corev1.ConfigMap
	require.NoError(t, mgr.GetClient().Get(ctx, key, &theirs))
	assert.Equal(t, shared.Data, theirs.Data)
	assert.Contains(t, theirs.Annotations, lastApplied)
	assert.Equal(t, secret.ResourceVersion, rt.Store.ObjectsOf(testrows.Secrets.View).Version(client.ObjectKeyFromObject(secret)))

	e.Delete(shared)
	e.Await("the deletion", func() error { return harness.Want(table.Peek(key) == nil, "it is stored") })
}
