package children

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// isApplied reports whether the manager still holds every wanted field outside the metadata. Whoever changes
// a field takes it over, which shows what no comparison with defaulted values can: an item added to an atomic list.
func isApplied(live, wanted *unstructured.Unstructured, manager string) bool {
	var held map[string]any
	for _, entry := range live.GetManagedFields() {
		isOurs := entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		if isOurs && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &held) != nil {
			return false
		}
	}
	for name, value := range wanted.Object {
		if name == "apiVersion" || name == "kind" || name == "metadata" {
			continue
		}
		if !holdsField(held, name, value) {
			return false
		}
	}
	return true
}

// holdsField looks for one field in a node of a FieldsV1 tree.
func holdsField(node map[string]any, name string, value any) bool {
	if isEmpty(value) {
		return true
	}
	field, found := node["f:"+name].(map[string]any)
	return found && holds(field, value)
}

func holds(node map[string]any, value any) bool {
	if len(node) == 0 {
		return true // A scalar, or a list or map that is replaced whole.
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if !holdsField(node, name, field) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if fields, isMap := item.(map[string]any); isMap && !holdsItem(node, fields) {
				return false
			}
		}
	}
	return true
}

// holdsItem looks for an item of a list that is merged by key.
func holdsItem(list, item map[string]any) bool {
	for name, entry := range list {
		node, _ := entry.(map[string]any)
		if isKeyOf(name, item) && holds(node, item) {
			return true
		}
	}
	return false
}

// isKeyOf reports whether a name such as k:{"port":80} stands for the item, which may leave a key to its default.
func isKeyOf(name string, item map[string]any) bool {
	text, isKey := strings.CutPrefix(name, "k:")
	var key map[string]any
	if !isKey || utiljson.Unmarshal([]byte(text), &key) != nil {
		return false
	}
	for field, value := range key {
		if given, found := item[field]; found && given != value {
			return false
		}
	}
	return true
}

// isEmpty is true for a list or map that sets nothing.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	default:
		return false
	}
}
