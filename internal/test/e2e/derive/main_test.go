// Package derive_test tests the derive shape and its two suites on a real API server.
package derive_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// quiet is how long a test watches for something that must not happen.
const quiet = 500 * time.Millisecond

func TestMain(m *testing.M) {
	harness.Main(m, controlplane.Options{
		CRDs:        []string{"testdata", controlplane.RepoPath("config/crd/appconfigmgr.cft.dev")},
		Controllers: []string{"garbagecollector"},
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func exists() error { return nil }

func absent(e *harness.Env, object client.Object) {
	e.T.Helper()
	e.Consistently(object.GetName()+" is not made", quiet, func() error {
		err := e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: e.Namespace, Name: object.GetName()}, object)
		return harness.Want(err != nil && client.IgnoreNotFound(err) == nil, "reading it gives the error %v", err)
	})
}

// untouched checks that an object stays at the version that the caller has.
func untouched(e *harness.Env, object client.Object) {
	e.T.Helper()
	version := object.GetResourceVersion()
	e.Consistently(object.GetName()+" is left alone", quiet, func() error {
		e.Get(object)
		return harness.Want(object.GetResourceVersion() == version, "it has changed to %v", object)
	})
}

// idle checks that a manager writes nothing more, Events aside.
func idle(e *harness.Env, m *harness.Manager) {
	e.T.Helper()
	before := len(childWrites(m))
	e.Consistently("no more writes", quiet, func() error {
		return harness.Want(len(childWrites(m)) == before, "it wrote %v", childWrites(m)[before:])
	})
}

func childWrites(m *harness.Manager) []string {
	return slices.DeleteFunc(m.Writes(), func(write string) bool { return strings.Contains(write, "/events") })
}
