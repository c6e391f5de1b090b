package render

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/runtime/simulated"
	"github.com/signalbox-dev/signalbox/pkg/children"
)

// fields is an object's content. It is nil for one that does not exist.
type fields = map[string]any

func sortedKeys(before, after objects) []simulated.Key {
	all := maps.Clone(before)
	maps.Copy(all, after)
	return slices.SortedFunc(maps.Keys(all), func(a, b simulated.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
}

// printObjects prints the children and edited objects whole, and of the other objects any new status.
func (r *renderer) printObjects(before, after objects) error {
	for _, key := range sortedKeys(before, after) {
		was, is, err := r.pair(key, before[key], after[key])
		if err != nil {
			return err
		}
		switch {
		case is == nil:
			_, err = fmt.Fprintf(r.Stdout, "---\n# %s is deleted.\n", key)
		case after[key].GetLabels()[children.MakerLabel] != "" || !reflect.DeepEqual(withoutStatus(was), withoutStatus(is)):
			err = r.printDocument(is)
		case !reflect.DeepEqual(was["status"], is["status"]):
			named := &unstructured.Unstructured{Object: fields{"status": is["status"]}}
			named.SetGroupVersionKind(key.GroupVersionKind)
			named.SetNamespace(key.Namespace)
			named.SetName(key.Name)
			err = r.printDocument(named.Object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func withoutStatus(object fields) fields {
	object = maps.Clone(object)
	delete(object, "status")
	return object
}

func (r *renderer) printEvents(events []*corev1.Event) error {
	for _, event := range events {
		about := event.InvolvedObject
		about.UID = ""
		err := r.printDocument(fields{
			"apiVersion":     "v1",
			"kind":           "Event",
			"metadata":       fields{"namespace": event.Namespace, "name": event.Name},
			"involvedObject": about,
			"type":           event.Type,
			"reason":         event.Reason,
			"message":        event.Message,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *renderer) printDocument(object fields) error {
	text, err := yaml.Marshal(object)
	if err == nil {
		_, err = fmt.Fprintf(r.Stdout, "---\n%s", text)
	}
	return err
}

func (r *renderer) printDifference(before, after objects) (differs bool, err error) {
	for _, key := range sortedKeys(before, after) {
		was, is, err := r.pair(key, before[key], after[key])
		if err != nil {
			return false, err
		}
		if reflect.DeepEqual(was, is) {
			continue
		}
		differs = true
		diff := difflib.UnifiedDiff{FromFile: "cluster: " + key.String(), ToFile: "rendered: " + key.String(), Context: 3}
		if was != nil && is != nil && before[key].GetUID() != after[key].GetUID() {
			diff.ToFile += " (deleted and made again)"
		}
		diff.A, err = linesOf(was)
		if err != nil {
			return false, err
		}
		diff.B, err = linesOf(is)
		if err != nil {
			return false, err
		}
		if err := difflib.WriteUnifiedDiff(r.Stdout, diff); err != nil {
			return false, err
		}
	}
	return differs, nil
}

func linesOf(object fields) ([]string, error) {
	if object == nil {
		return nil, nil
	}
	text, err := yaml.Marshal(object)
	return slices.Collect(strings.Lines(string(text))), err
}

// pair returns two versions of an object, as they are printed.
func (r *renderer) pair(key simulated.Key, before, after client.Object) (was, is fields, err error) {
	was, err = r.fieldsOf(key, before)
	if err != nil {
		return nil, nil, err
	}
	is, err = r.fieldsOf(key, after)
	if err != nil {
		return nil, nil, err
	}
	if key.GroupVersionKind == corev1.SchemeGroupVersion.WithKind("Secret") && !r.ShowSecrets {
		hideValues(was, is)
	}
	return was, is, nil
}

// fieldsOf leaves out what differs from one run to the next.
func (r *renderer) fieldsOf(key simulated.Key, object client.Object) (fields, error) {
	if object == nil {
		return nil, nil
	}
	object, _ = object.DeepCopyObject().(client.Object)
	if secret, ok := object.(*corev1.Secret); ok {
		foldStringData(secret)
	}
	annotations := object.GetAnnotations()
	delete(annotations, children.DigestAnnotation)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	object.GetObjectKind().SetGroupVersionKind(key.GroupVersionKind)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", name)
	}
	conditions, _, _ := unstructured.NestedFieldNoCopy(content, "status", "conditions")
	list, _ := conditions.([]any)
	for _, item := range list {
		condition, _ := item.(fields)
		delete(condition, "lastTransitionTime")
	}

	empty, err := r.api.NewObject(key.GroupVersionKind)
	if err != nil {
		return nil, err
	}
	unset, err := runtime.DefaultUnstructuredConverter.ToUnstructured(empty)
	if reflect.DeepEqual(content["status"], unset["status"]) {
		delete(content, "status")
	}
	return content, err
}

// hideValues still shows which of a Secret's values change.
func hideValues(was, is fields) {
	before, _ := was["data"].(fields)
	after, _ := is["data"].(fields)
	for name, value := range after {
		after[name] = "(hidden)"
		if previous, existed := before[name]; existed && previous != value {
			after[name] = "(hidden, changed)"
		}
	}
	for name := range before {
		before[name] = "(hidden)"
	}
}
