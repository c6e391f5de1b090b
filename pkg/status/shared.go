package status

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// tree is a JSON object: a status, or a node of a field manager's FieldsV1.
type tree = map[string]any

// keepOthers adds to a change what other rows wrote and it would blank, and reports whether
// it still makes a difference. It reads the object into live, since the store lacks managed fields.
func (w *Writer) keepOthers(ctx context.Context, object kind.Object, change *Change, live client.Object) (differs bool, err error) {
	if err := w.rt.Client.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return false, fmt.Errorf("reading %s: %w", w.servedAs().ID(object.GetNamespace(), object.GetName()), err)
	}
	var managers []tree
	for _, entry := range live.GetManagedFields() {
		// The runtime's own name is on what this row wrote before another joined it.
		if entry.Manager == w.manager || entry.Manager == w.rt.Name || entry.FieldsV1 == nil {
			continue
		}
		var fields tree
		if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields); err != nil {
			return false, err
		}
		managers = append(managers, fields)
	}
	current, err := runtime.DefaultUnstructuredConverter.ToUnstructured(change.Current)
	if err != nil {
		return false, err
	}
	next, err := runtime.DefaultUnstructuredConverter.ToUnstructured(change.Next)
	if err != nil {
		return false, err
	}
	keepFields(current, next, nodesOf(managers, "status"))
	keepConditions(current, next)
	change.Current, change.Next = current, next
	// With an old object, the write goes ahead and conflicts.
	isStale := live.GetResourceVersion() != object.GetResourceVersion()
	return isStale || !reflect.DeepEqual(current, next), nil
}

// nodesOf returns the nodes of one field, from the managers that hold it.
func nodesOf(managers []tree, name string) (nodes []tree) {
	for _, manager := range managers {
		if node, found := manager["f:"+name].(tree); found {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// keepFields copies from current each field that another manager holds and that next leaves empty.
func keepFields(current, next tree, managers []tree) {
	for name, stored := range current {
		holders := nodesOf(managers, name)
		if len(holders) == 0 {
			continue
		}
		storedFields, isTree := stored.(tree)
		if isTree && slices.ContainsFunc(holders, func(node tree) bool { return len(node) > 0 }) {
			nextFields, given := next[name].(tree)
			if !given {
				nextFields = tree{}
			}
			keepFields(storedFields, nextFields, holders)
			if len(nextFields) > 0 {
				next[name] = nextFields
			}
		} else if isEmpty(next[name]) {
			next[name] = stored
		}
	}
}

// keepConditions keeps the conditions that next lacks, and the stored order. The list may be
// atomic, and then its manager says nothing of who wrote which.
func keepConditions(current, next tree) {
	merged, _ := current["conditions"].([]any)
	if len(merged) == 0 {
		return
	}
	merged = slices.Clone(merged)
	wanted, _ := next["conditions"].([]any)
	for _, condition := range wanted {
		if at := slices.IndexFunc(merged, func(stored any) bool { return typeOf(stored) == typeOf(condition) }); at >= 0 {
			merged[at] = condition
		} else {
			merged = append(merged, condition)
		}
	}
	next["conditions"] = merged
}

func typeOf(condition any) any {
	fields, _ := condition.(tree)
	return fields["type"]
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case tree:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == "" || value == false || value == int64(0)
	}
}
