package provision_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/leader"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/testrows"
	"github.com/signalbox-dev/signalbox/internal/test/testrows/toy"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const (
	finalizer = toy.Finalizer
	former    = toy.Former
	patience  = time.Minute
	// quiet is how long a test watches for something that must not happen.
	quiet = 400 * time.Millisecond
)

var (
	plane *controlplane.ControlPlane
	// credentials hold what the generator grants to such a row, but may not read Services.
	credentials *rest.Config
)

func TestMain(m *testing.M) {
	rule := func(group, resource, verbs string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Fields(verbs)}
	}
	var err error
	if plane, err = controlplane.Start(context.Background(), controlplane.Options{}); err == nil {
		credentials, err = plane.RoleConfig(context.Background(), controlplane.Role{Rules: []rbacv1.PolicyRule{
			rule("networking.k8s.io", "ingresses", "get list patch watch"), rule("networking.k8s.io", "ingresses/status", "patch"),
			rule("", "configmaps", "list watch"), rule("", "secrets", "create delete get list patch watch"),
			rule("", "events", "create patch"), rule("coordination.k8s.io", "leases", "create get update"),
		}})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	plane.Stop()
	os.Exit(code)
}

type (
	request = toy.Request
	made    = toy.Made
	inputs  = toy.RemoteInputs
)

var statusOf = toy.StatusOf

// rig is a row over a remote service that maps each key to its members' names.
type rig struct {
	t         *testing.T
	namespace string
	// suite names the row's options in the table.
	suite    string
	settings provision.Settings
	election leader.Election
	// ensure and remove replace what the row does, if they are set.
	ensure func(context.Context, *request, inputs) (made, error)
	remove func(context.Context, *request, inputs) error
	follow func(context.Context, *request, inputs) ([]provision.Condition[provision.None], error)

	ensures, deletes, lists, writes atomic.Int64

	mu     sync.Mutex
	remote map[string]string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{t: t, namespace: newNamespace(t), suite: "remote", remote: map[string]string{}, settings: provision.Settings{FirstRetry: 10 * time.Millisecond}}
}

func newNamespace(t *testing.T) string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, plane.Client.Create(t.Context(), namespace))
	return namespace.Name
}

func (r *rig) set(key, members string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remote[key] = members; members == "" {
		delete(r.remote, key)
	}
}

func (r *rig) snapshot() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.remote)
}

func (r *rig) provide(req *request) {
	var names []string
	for _, m := range req.Members {
		names = append(names, m.Object.Name)
		m.Status = statusOf("provided")
	}
	slices.Sort(names)
	r.set(req.Key, strings.Join(names, ","))
}

func (r *rig) Ensure(ctx context.Context, req *request, in inputs) (made, error) {
	defer r.ensures.Add(1)
	if r.ensure != nil {
		return r.ensure(ctx, req, in)
	}
	r.provide(req)
	return made{}, nil
}

func (r *rig) Delete(ctx context.Context, req *request, in inputs) error {
	defer r.deletes.Add(1)
	if r.remove != nil {
		return r.remove(ctx, req, in)
	}
	r.set(req.Key, "")
	return nil
}

func (r *rig) Follow(ctx context.Context, req *request, in inputs) ([]provision.Condition[provision.None], error) {
	return r.follow(ctx, req, in)
}

func (r *rig) Sweep() (found []provision.Remote) {
	defer r.lists.Add(1)
	for key := range r.snapshot() {
		found = append(found, provision.Remote{Key: key, ID: key})
	}
	return found
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (r *rig) start() (stop func()) {
	config := rest.CopyConfig(credentials)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
				r.writes.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	rt, err := suite.New(suite.Options{Config: config, AddToScheme: clientgoscheme.AddToScheme, Log: logr.Discard(), Namespaces: []string{r.namespace}, Election: r.election})
	require.NoError(r.t, err)
	suite.Provide(rt, r.settings)
	suite.Provide[toy.Remote](rt, r)
	return testrows.Start(r.t, rt, testrows.Suite(r.t, r.suite).Rows, nil)
}

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.namespace, Name: name}
}

func (r *rig) create(name, key string, edits ...func(*netv1.Ingress)) {
	object := &netv1.Ingress{ObjectMeta: r.meta(name), Spec: netv1.IngressSpec{Rules: []netv1.IngressRule{{Host: "a.test"}}}}
	object.Labels = map[string]string{"key": key}
	for _, edit := range edits {
		edit(object)
	}
	require.NoError(r.t, plane.Client.Create(r.t.Context(), object))
}

// get returns nil for an object that is gone.
func (r *rig) get(name string) *netv1.Ingress {
	object := &netv1.Ingress{}
	err := plane.Client.Get(context.Background(), client.ObjectKey{Namespace: r.namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	assert.NoError(r.t, err)
	return object
}

func (r *rig) edit(name string, change func(*netv1.Ingress)) {
	assert.NoError(r.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object := r.get(name)
		change(object)
		return plane.Client.Update(context.Background(), object)
	}))
}

func (r *rig) label(name, label, value string) {
	r.edit(name, func(o *netv1.Ingress) { o.Labels[label] = value })
}

func (r *rig) destroy(name string) {
	require.NoError(r.t, plane.Client.Delete(r.t.Context(), &netv1.Ingress{ObjectMeta: r.meta(name)}))
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "gave up waiting for %s; the remote service has %v", what, r.snapshot())
	}
}

// consistently repeats assertions that must go on holding, and so fails as soon as one does not.
func (r *rig) consistently(check func()) {
	end, tick := time.After(quiet), time.Tick(10*time.Millisecond)
	for {
		check()
		select {
		case <-end:
			return
		case <-tick:
		}
	}
}

func (r *rig) awaitRemote(want map[string]string) {
	r.t.Helper()
	r.await(fmt.Sprint(want), func() bool { return maps.Equal(r.snapshot(), want) })
}

func (r *rig) awaitStatus(name, id string) {
	r.t.Helper()
	r.await("the status "+id, func() bool { return assert.ObjectsAreEqual(statusOf(id), r.get(name).Status) })
}

func (r *rig) awaitGone(name string) {
	r.t.Helper()
	r.await(name+" to go", func() bool { return r.get(name) == nil })
}

func (r *rig) awaitEvent(reason string) {
	r.t.Helper()
	r.await("the Event "+reason, func() bool {
		var list corev1.EventList
		require.NoError(r.t, plane.Client.List(r.t.Context(), &list, client.InNamespace(r.namespace)))
		return slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return e.Reason == reason })
	})
}
