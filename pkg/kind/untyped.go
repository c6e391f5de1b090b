package kind

import (
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Untyped is an object of a custom kind that has no Go type. It can stand wherever a type can.
// D is an empty struct that has the kind's name, and markers that say where the kind lives:
//
//	// +groupName=monitoring.coreos.com
//	// +versionName=v1
//	type ServiceMonitor struct{}
type Untyped[D any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Content has the other top-level fields, such as "spec". Its values are whatever encoding/json takes.
	Content map[string]any
}

// untypedHead is the part of an Untyped that has types.
type untypedHead struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
}

// MarshalJSON implements json.Marshaler.
func (u *Untyped[D]) MarshalJSON() ([]byte, error) {
	fields := map[string]any{}
	maps.Copy(fields, u.Content)
	fields["metadata"] = &u.ObjectMeta
	if u.Kind != "" {
		fields["apiVersion"], fields["kind"] = u.APIVersion, u.Kind
	}
	return json.Marshal(fields)
}

// UnmarshalJSON implements json.Unmarshaler.
func (u *Untyped[D]) UnmarshalJSON(text []byte) error {
	var head untypedHead
	if err := utiljson.Unmarshal(text, &head); err != nil {
		return err
	}
	var content map[string]any
	if err := utiljson.Unmarshal(text, &content); err != nil {
		return err
	}
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(content, name)
	}
	*u = Untyped[D]{TypeMeta: head.TypeMeta, ObjectMeta: head.Metadata, Content: content}
	return nil
}

// DeepCopyObject implements runtime.Object. Like that of an Unstructured, it panics on a value that JSON cannot hold.
func (u *Untyped[D]) DeepCopyObject() runtime.Object {
	copied := &Untyped[D]{TypeMeta: u.TypeMeta, ObjectMeta: *u.ObjectMeta.DeepCopy()}
	text, err := json.Marshal(u.Content)
	if err == nil {
		err = utiljson.Unmarshal(text, &copied.Content)
	}
	if err != nil {
		panic(fmt.Errorf("copying the content of %s: %w", u.Name, err))
	}
	return copied
}

// UntypedList is the list type of an [Untyped].
type UntypedList[D any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Untyped[D] `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *UntypedList[D]) DeepCopyObject() runtime.Object {
	copied := &UntypedList[D]{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy(), Items: make([]Untyped[D], len(l.Items))}
	for i := range l.Items {
		item, _ := l.Items[i].DeepCopyObject().(*Untyped[D])
		copied.Items[i] = *item
	}
	return copied
}
