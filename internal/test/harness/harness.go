// Package harness runs end-to-end tests: a real API server, the manager in this
// process under its generated roles, and simulated pods.
//
//	func TestMain(m *testing.M) { harness.Main(m, controlplane.Options{}) }
//
//	func TestRoute(t *testing.T) {
//		t.Parallel()
//		e := harness.New(t)
//		e.Backend("web")
//		e.Create(harness.Ingress("web", "web.test", "/", "web"))
//		m := e.StartManager("--suites=ingress")
//		m.Await("http://web.test/", traffic.From("web"))
//	}
//
// A package's tests share one API server. Each has its own namespace and pod network,
// and its managers watch only that namespace, so tests can run in parallel unless
// they touch what is cluster-wide. Helpers fail the test rather than return errors,
// and those named Await poll until Timeout.
//
// See also the packages pods (backends of any protocol), traffic (request options,
// checks, WebSocket, gRPC, steady load) and certs.
package harness

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	generated "github.com/signalbox-dev/signalbox/zz_generated"
)

// Timeout bounds every wait. It is generous, since only a failing test uses it up.
const Timeout = 60 * time.Second

const pollInterval = 20 * time.Millisecond

var shared func() (*controlplane.ControlPlane, error)

// Main runs a package's tests. The control plane starts when the first one needs it.
func Main(m *testing.M, options controlplane.Options) {
	options.AddToScheme = append(options.AddToScheme, generated.AddToScheme)
	var plane *controlplane.ControlPlane
	shared = sync.OnceValues(func() (*controlplane.ControlPlane, error) {
		var err error
		plane, err = controlplane.Start(context.Background(), options)
		return plane, err
	})
	code := m.Run()
	if plane != nil {
		plane.Stop()
	}
	os.Exit(code)
}

// Env is one test's share of the cluster.
type Env struct {
	T testing.TB
	// Namespace is new, and is where objects go that name none.
	Namespace    string
	ControlPlane *controlplane.ControlPlane
	// Client acts as an administrator.
	Client  client.WithWatch
	Network *pods.Network
	// AWS is for managers that run the alb suite.
	AWS cloud.Connect

	namespaces []string
}

// New returns an Env on the package's control plane.
func New(t testing.TB) *Env {
	t.Helper()
	require.NotNil(t, shared, "call harness.Main from TestMain")
	plane, err := shared()
	require.NoError(t, err)
	return newEnv(t, plane)
}

// NewIsolated returns an Env on a control plane of its own, for a test that
// stops the API server, installs CRDs late or needs another version.
func NewIsolated(t testing.TB, options controlplane.Options) *Env {
	t.Helper()
	options.AddToScheme = append(options.AddToScheme, generated.AddToScheme)
	plane, err := controlplane.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	return newEnv(t, plane)
}

func newEnv(t testing.TB, plane *controlplane.ControlPlane) *Env {
	t.Helper()
	e := &Env{T: t, ControlPlane: plane, Client: plane.Client, Network: pods.NewNetwork()}
	t.Cleanup(e.Network.Close)
	e.Namespace = e.NewNamespace()
	return e
}

// NewNamespace makes one more namespace, which managers started afterwards also watch.
func (e *Env) NewNamespace() string {
	e.T.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(e.T, e.Client.Create(e.T.Context(), namespace))
	e.namespaces = append(e.namespaces, namespace.Name)
	return namespace.Name
}

// In returns the same Env with another default namespace.
func (e *Env) In(namespace string) *Env {
	other := *e
	other.Namespace = namespace
	return &other
}

// For returns the same Env, reporting to a subtest.
func (e *Env) For(t testing.TB) *Env {
	other := *e
	other.T = t
	return &other
}

// Await polls until check returns nil.
func (e *Env) Await(what string, check func() error) {
	e.T.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := pollInterval / 8; ; pause = min(2*pause, 5*pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			e.T.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// Consistently fails the test if check fails at any time in the period.
func (e *Env) Consistently(what string, period time.Duration, check func() error) {
	e.T.Helper()
	for end := time.Now().Add(period); ; time.Sleep(pollInterval) {
		last := time.Now().After(end)
		require.NoError(e.T, check(), what)
		if last {
			return
		}
	}
}

// Want returns an error unless ok. It shortens checks for Await.
func Want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
