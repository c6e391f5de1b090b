package provision

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/pkg/store"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Stay is what a Key function returns for an object that names no usable key.
// It keeps the key that it has, or else gets its own.
const Stay = ""

// OwnKey is an object's default key: "namespace/name", or "name" without a namespace.
func OwnKey(object metav1.Object) string {
	return strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

// record is what an annotation remembers beside the finalizer.
type record struct {
	// UID keeps a copy of the manifest from inheriting the record.
	UID     types.UID         `json:"uid"`
	Key     string            `json:"key,omitempty"`
	Origins map[string]Origin `json:"origins,omitempty"`
}

func recordAnnotation(finalizer string) string {
	const domain = "signalbox.dev/"
	name := "provision." + strings.ReplaceAll(strings.TrimPrefix(finalizer, domain), "/", ".")
	return domain + strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "._-")
}

func (r *reconciler[T, S, C]) recordOf(object metav1.Object) record {
	var found record
	if json.Unmarshal([]byte(object.GetAnnotations()[r.annotation]), &found) != nil || found.UID != object.GetUID() {
		return record{}
	}
	return found
}

// encodeRecord returns "" if the finalizer says it all.
func (r *reconciler[T, S, C]) encodeRecord(object metav1.Object, key string, origins map[string]Origin) string {
	if r.Key == nil {
		if key = ""; len(origins) == 0 {
			return ""
		}
	}
	text, _ := json.Marshal(record{UID: object.GetUID(), Key: key, Origins: origins}) // Strings always encode.
	return string(text)
}

func (r *reconciler[T, S, C]) isOurs(finalizer string) bool {
	return slices.Contains(r.Finalizers, finalizer)
}

// role is what an object is to its key.
type role uint8

const (
	stranger role = iota
	member
	leaving
	// undecided holds up the key: a failed read must not look like leaving.
	undecided
)

// seat is an object's key and its role there.
type seat struct {
	key  string
	role role
}

// judge seats objects, for one goroutine at a time.
type judge[T, S, C any] struct {
	*reconciler[T, S, C]
	scope *suite.Scope
	class func(*T) bool
	key   func(*T) string
}

func (r *reconciler[T, S, C]) newJudge(scope *suite.Scope) *judge[T, S, C] {
	j := &judge[T, S, C]{reconciler: r, scope: scope, class: func(*T) bool { return true }, key: func(*T) string { return Stay }}
	if r.Class != nil {
		j.class = r.Class(scope)
	}
	if r.Key != nil {
		j.key = r.Key(scope)
	}
	return j
}

// seat also returns the key that the object wants, which is another while it moves.
func (j *judge[T, S, C]) seat(object *T, tracker *store.Tracker) (at seat, wanted string) {
	meta := j.Kind.Object(object)
	recorded := j.recordOf(meta).Key
	held := recorded != "" || slices.ContainsFunc(meta.GetFinalizers(), j.isOurs)
	var (
		ours bool
		err  error
	)
	reads := j.scope.Track(tracker, func() {
		err = j.guard(func() error {
			if ours = j.class(object); ours || held {
				wanted = j.key(object)
			}
			return nil
		})
	})
	if wanted == Stay {
		if wanted = recorded; wanted == "" {
			wanted = OwnKey(meta)
		}
	}
	if recorded == "" {
		recorded = wanted
	}
	wants := ours && meta.GetDeletionTimestamp() == nil
	switch unsure := err != nil || reads.Pending || reads.Unavailable; {
	case unsure && held && meta.GetDeletionTimestamp() == nil:
		return seat{recorded, undecided}, wanted
	case wants && !unsure && recorded == wanted:
		return seat{wanted, member}, wanted
	case held && wants:
		return seat{recorded, leaving}, wanted
	case held:
		return seat{recorded, leaving}, recorded
	default:
		return seat{}, ""
	}
}
