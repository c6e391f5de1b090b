package children

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if field == nil {
				delete(value, name)
			}
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// contains reports whether live has all that is wanted. It may have more, such as defaults.
func contains(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, field := range wanted {
			if !contains(fields[name], field) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for _, item := range wanted {
			if !slices.ContainsFunc(items, func(candidate any) bool { return contains(candidate, item) }) {
				return false
			}
		}
		return true
	default:
		return live == wanted
	}
}

// reclaim takes over the fields that others have set, so that the next apply
// removes those that are not wanted. An apply alone would keep, say, a rule
// added to a policy that has none. Labels, annotations, status and scale stay theirs.
func (r *row) reclaim(ctx context.Context, live *unstructured.Unstructured) (bool, error) {
	var (
		kept  []metav1.ManagedFieldsEntry
		ours  = fieldpath.NewSet()
		taken bool
	)
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource != "" || entry.FieldsV1 == nil {
			kept = append(kept, entry)
			continue
		}
		fields, theirs := fieldpath.NewSet(), fieldpath.NewSet()
		if err := fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return false, err
		}
		if entry.Manager == r.rt.Name && entry.Operation == metav1.ManagedFieldsOperationApply {
			ours = ours.Union(fields)
			continue
		}
		for path := range fields.All() {
			if slices.ContainsFunc(path, isMetadataOrStatus) {
				theirs.Insert(path.Copy())
			} else {
				ours.Insert(path.Copy())
				taken = true
			}
		}
		if err := setFields(&entry, theirs); err != nil {
			return false, err
		}
		if !theirs.Empty() {
			kept = append(kept, entry)
		}
	}
	if !taken {
		return false, nil
	}
	own := metav1.ManagedFieldsEntry{Manager: r.rt.Name, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1"}
	if err := setFields(&own, ours); err != nil {
		return false, err
	}
	change, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {ResourceVersion: live.GetResourceVersion(), ManagedFields: append(kept, own)}})
	if err != nil {
		return false, err
	}
	return true, r.rt.Client.Patch(ctx, live, client.RawPatch(types.MergePatchType, change))
}

func isMetadataOrStatus(step fieldpath.PathElement) bool {
	return step.FieldName != nil && (*step.FieldName == "metadata" || *step.FieldName == "status")
}

func setFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	text, err := fields.ToJSON()
	entry.FieldsV1 = metav1.NewFieldsV1(string(text))
	return err
}
