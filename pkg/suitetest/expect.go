package suitetest

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/children"
)

// ExpectChildren fails the test unless the parent has exactly these children. One that
// names no namespace is in the parent's. Kind, namespace and name must match, and so
// must each other part that the wanted child sets: its labels, annotations, spec, data
// and so on. A part is compared whole, less the runtime's own labels and annotations.
func (c *Cluster) ExpectChildren(parent client.Object, want ...client.Object) {
	c.t.Helper()
	objects := c.api.Snapshot()
	// A parent that has gone is known by the UID that the caller's copy has.
	if stored := objects[c.keyOf(parent)]; stored != nil {
		parent = stored
	}
	wanted, found := map[string]map[string]any{}, map[string]map[string]any{}
	for _, child := range want {
		child, _ = child.DeepCopyObject().(client.Object)
		key := c.keyIn(parent.GetNamespace(), child)
		wanted[key.String()] = c.setParts(key, child)
	}
	for key, child := range objects {
		if children.OwnedBy(child, parent) {
			parts := c.setParts(key, child)
			maps.DeleteFunc(parts, func(name string, _ any) bool { return wanted[key.String()][name] == nil })
			found[key.String()] = parts
		}
	}
	if difference := cmp.Diff(wanted, found); difference != "" {
		c.t.Errorf("the children of %s differ (-want +got):\n%s", c.keyOf(parent), difference)
	}
}

// ExpectStatus fails the test unless the stored object's status equals want, which is of the kind's status type.
func (c *Cluster) ExpectStatus(object client.Object, want any) {
	c.t.Helper()
	c.Get(object)
	key := c.keyOf(object)
	wanted := c.fields(key, &struct {
		Status any `json:"status"`
	}{want})
	if difference := cmp.Diff(wanted["status"], c.fields(key, object)["status"]); difference != "" {
		c.t.Errorf("the status of %s differs (-want +got):\n%s", key, difference)
	}
}

// ExpectCondition fails the test unless the stored object has the condition, with that status and reason, for its current generation.
func (c *Cluster) ExpectCondition(object client.Object, conditionType string, status metav1.ConditionStatus, reason string) {
	c.t.Helper()
	c.Get(object)
	key := c.keyOf(object)
	var stored struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	c.check("reading the conditions of", key, runtime.DefaultUnstructuredConverter.FromUnstructured(c.fields(key, object), &stored))
	found := meta.FindStatusCondition(stored.Status.Conditions, conditionType)
	if found == nil || found.Status != status || found.Reason != reason || found.ObservedGeneration != object.GetGeneration() {
		c.t.Errorf("%s should have %s=%s, for the reason %s and generation %d, and has %v", key, conditionType, status, reason, object.GetGeneration(), found)
	}
}

// ExpectEvents fails the test unless the object's Events have exactly these reasons, in any order.
func (c *Cluster) ExpectEvents(object client.Object, reasons ...string) {
	c.t.Helper()
	var found []string
	var messages strings.Builder
	for _, event := range c.Events(object) {
		found = append(found, event.Reason)
		messages.WriteString("\n" + event.Reason + ": " + event.Message)
	}
	if !slices.Equal(found, slices.Sorted(slices.Values(reasons))) {
		c.t.Errorf("the Events of %s should be %q, and are %q%s", c.keyOf(object), reasons, found, &messages)
	}
}

// setParts returns the top-level fields that differ from those of an empty object, and the labels and annotations.
func (c *Cluster) setParts(key simulated.Key, object client.Object) map[string]any {
	c.t.Helper()
	empty, err := c.api.NewObject(key.GroupVersionKind)
	c.check("comparing", key, err)
	parts, unset := c.fields(key, object), c.fields(key, empty)
	maps.DeleteFunc(parts, func(name string, part any) bool {
		return name == "apiVersion" || name == "kind" || name == "metadata" || cmp.Equal(part, unset[name])
	})
	for name, pairs := range map[string]map[string]string{"labels": object.GetLabels(), "annotations": object.GetAnnotations()} {
		pairs = maps.Clone(pairs)
		maps.DeleteFunc(pairs, func(key, _ string) bool { return children.IsMark(key) })
		if len(pairs) > 0 {
			parts[name] = pairs
		}
	}
	return parts
}

func (c *Cluster) fields(key simulated.Key, value any) map[string]any {
	c.t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	c.check("comparing", key, err)
	return fields
}
