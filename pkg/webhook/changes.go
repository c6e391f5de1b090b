package webhook

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// withChanges applies to the request's own JSON whatever a function changed in its typed copy.
func withChanges[T any](sent, before []byte, object *T) ([]byte, error) {
	after, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var trees [3]any
	for i, document := range [][]byte{sent, before, after} {
		if err := utiljson.Unmarshal(document, &trees[i]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(carryOver(trees[0], trees[1], trees[2]))
}

// carryOver returns after, keeping from sent all that before and after agree on.
func carryOver(sent, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return sent
	}
	switch after := after.(type) {
	case map[string]any:
		sent, wasSent := sent.(map[string]any)
		before, _ := before.(map[string]any)
		if !wasSent {
			return after
		}
		for key := range before {
			if _, kept := after[key]; !kept {
				delete(sent, key)
			}
		}
		for key, value := range after {
			if previous, had := before[key]; !had || !reflect.DeepEqual(previous, value) {
				sent[key] = carryOver(sent[key], previous, value)
			}
		}
		return sent
	case []any:
		sent, _ := sent.([]any)
		before, _ := before.([]any)
		if len(sent) != len(before) {
			return after
		}
		for i, item := range after {
			// An item may have moved, as when a container is put in front.
			at := slices.IndexFunc(before, func(previous any) bool { return reflect.DeepEqual(previous, item) })
			if at < 0 {
				at = slices.IndexFunc(before, func(previous any) bool { return sameName(previous, item) })
			}
			if at >= 0 {
				after[i] = carryOver(runtime.DeepCopyJSONValue(sent[at]), before[at], item)
			}
		}
		return after
	default:
		return after
	}
}

func sameName(a, b any) bool {
	first, _ := a.(map[string]any)
	second, _ := b.(map[string]any)
	name, named := first["name"].(string)
	return named && second["name"] == name
}
