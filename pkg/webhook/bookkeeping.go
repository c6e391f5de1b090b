package webhook

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// recordPrefix starts the annotation that a Provision row writes along with its finalizer.
const recordPrefix = "signalbox.dev/provision."

// endsDeletion reports whether an update takes a finalizer off an object that is being
// deleted. A mutating webhook may have changed more than its sender did.
func (h *Hook[T]) endsDeletion(old, updated *T) bool {
	if old == nil {
		return false
	}
	stored := h.Kind.Object(old)
	return stored.GetDeletionTimestamp() != nil && len(h.Kind.Object(updated).GetFinalizers()) < len(stored.GetFinalizers())
}

// changesOnlyBookkeeping reports whether a request is an update of nothing but finalizers and owners.
func changesOnlyBookkeeping(request *admission.Request) bool {
	if request.Operation != admissionv1.Update {
		return false
	}
	old, updated := withoutBookkeeping(request.OldObject.Raw), withoutBookkeeping(request.Object.Raw)
	return old != nil && reflect.DeepEqual(old, updated)
}

// withoutBookkeeping works on the request's own JSON, which may have fields that the Go type lacks.
func withoutBookkeeping(text []byte) (object map[string]any) {
	if utiljson.Unmarshal(text, &object) != nil {
		return nil
	}
	metadata, _ := object["metadata"].(map[string]any)
	for _, name := range []string{"finalizers", "ownerReferences", "managedFields"} {
		delete(metadata, name)
	}
	annotations, _ := metadata["annotations"].(map[string]any)
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return strings.HasPrefix(name, recordPrefix) })
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return object
}

// withoutOldRefusals turns into warnings the refusals that the stored object has too.
// Otherwise an object that was stored before the rule could never be deleted.
func withoutOldRefusals(findings, ofStored report.Findings) report.Findings {
	findings = slices.Clone(findings)
	for i, finding := range findings {
		if finding.Severity == report.Refusal && slices.Contains(ofStored, finding) {
			findings[i].Severity = report.Warning
		}
	}
	return findings
}
