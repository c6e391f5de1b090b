// Package render shows what an operator would make of objects in files. It runs
// the real Derive reconcilers on a cluster in memory, and writes to no other.
package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// maxRounds is far more than any chain of rows needs.
const maxRounds = 50

// Options says what to render, and where to.
type Options struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	// Namespace is that of the objects that name none.
	Namespace string
	// Cluster, if set, has the difference from that cluster printed.
	Cluster *rest.Config
	// ShowSecrets prints the values in Secrets.
	ShowSecrets bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

type objects = map[simulated.Key]client.Object

type renderer struct {
	Options
	rt  *suite.Runtime
	api *simulated.API
}

// Run prints the children, status and Events. newRuntime returns a runtime that has its rows
// set up, and writes through the client. clean is false after a Warning, or if the cluster differs.
func Run(ctx context.Context, options Options, newRuntime func(client.Client) (*suite.Runtime, error)) (clean bool, err error) {
	r := &renderer{Options: options, api: &simulated.API{}}
	r.rt, err = newRuntime(r.api)
	if err != nil {
		return false, err
	}
	if len(r.rt.Previews) == 0 {
		return false, errors.New("no running suite has a Derive row; name one with --suites")
	}
	r.rt.Preview = true
	collected := r.rt.Events.Collect(r.rt.Name)
	if err := r.api.Connect(r.rt); err != nil {
		return false, err
	}
	inputs, err := r.read()
	if err != nil {
		return false, err
	}

	var before objects
	if r.Cluster == nil {
		err = r.admit(ctx, inputs)
		before = r.api.Snapshot()
	} else {
		before, err = r.copyCluster(ctx, inputs)
	}
	if err != nil {
		return false, err
	}
	if err := r.reconcile(ctx, inputs); err != nil {
		return false, err
	}

	events := collected()
	if r.Cluster == nil {
		warns := slices.ContainsFunc(events, func(event *corev1.Event) bool { return event.Type == corev1.EventTypeWarning })
		return !warns, errors.Join(r.printObjects(before, r.api.Snapshot()), r.printEvents(events))
	}
	differs, err := r.printDifference(before, r.api.Snapshot())
	return !differs, errors.Join(err, r.printEvents(events))
}

// reconcile runs the rows until nothing changes any more.
func (r *renderer) reconcile(ctx context.Context, inputs []*input) error {
	sameVersion := func(a, b client.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }
	for range maxRounds {
		before := r.api.Snapshot()
		chosen := r.choose(inputs, before)
		for _, preview := range r.rt.Previews {
			if err := preview(ctx, chosen); err != nil {
				return err
			}
		}
		if maps.EqualFunc(before, r.api.Snapshot(), sameVersion) {
			return nil
		}
	}
	return fmt.Errorf("the result still changes after %d rounds; a function may return something new each time, such as a password that is not children.Once", maxRounds)
}

// choose picks the parents to reconcile: those in the files, and their descendants. An object
// that is only read, such as a ConfigMap, stands for every parent in its namespace.
func (r *renderer) choose(inputs []*input, stored objects) func(kind.Object) bool {
	var family []client.Object
	namespaces := map[string]bool{}
	for _, in := range inputs {
		if object := stored[in.key]; object != nil && r.hasRow(suite.Derive, in.key.GroupKind()) {
			family = append(family, object)
		} else {
			namespaces[in.key.Namespace] = true
		}
	}
	chosen := map[string]bool{}
	for i := 0; i < len(family); i++ {
		chosen[string(family[i].GetUID())] = true
		for _, object := range stored {
			if !chosen[string(object.GetUID())] && children.OwnedBy(object, family[i]) {
				family = append(family, object)
			}
		}
	}
	return func(parent kind.Object) bool {
		return r.Cluster == nil || chosen[string(parent.GetUID())] || namespaces[""] || namespaces[parent.GetNamespace()]
	}
}

func (r *renderer) hasRow(shape suite.Shape, of schema.GroupKind) bool {
	return slices.ContainsFunc(r.rt.Rows, func(row suite.Row) bool {
		return row.Shape == shape && row.Kind.GroupVersionKind().GroupKind() == of
	})
}

func (r *renderer) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Stderr, format+"\n", args...)
}
