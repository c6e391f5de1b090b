package provision

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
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
	Note    string            `json:"note,omitempty"`
}

// NoteOf returns an object's [Member.Note], for a Class or Key function. finalizer is the one that the row adds.
func NoteOf(object metav1.Object, finalizer string) string {
	return readRecord(object, recordAnnotation(finalizer)).Note
}

func recordAnnotation(finalizer string) string {
	const domain = "signalbox.dev/"
	name := "provision." + strings.ReplaceAll(strings.TrimPrefix(finalizer, domain), "/", ".")
	return domain + strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "._-")
}

func (r *Controller[T, S, C]) recordOf(object metav1.Object) record {
	return readRecord(object, r.annotation)
}

func readRecord(object metav1.Object, annotation string) record {
	var found record
	if json.Unmarshal([]byte(object.GetAnnotations()[annotation]), &found) != nil || found.UID != object.GetUID() {
		return record{}
	}
	return found
}

// encodeRecord returns "" if there is nothing to record but the finalizer.
func (r *Controller[T, S, C]) encodeRecord(object metav1.Object, key string, origins map[string]Origin, note string) string {
	if r.Key == nil {
		key = ""
	}
	if key == "" && len(origins) == 0 && note == "" {
		return ""
	}
	text, _ := json.Marshal(record{UID: object.GetUID(), Key: key, Origins: origins, Note: note}) // Strings always encode.
	return string(text)
}

func (r *Controller[T, S, C]) isOurs(finalizer string) bool {
	return slices.Contains(r.Finalizers, finalizer)
}

// isReleased also takes in the domains of an earlier controller's finalizers.
func (r *Controller[T, S, C]) isReleased(finalizer string) bool {
	domain, _, _ := strings.Cut(finalizer, "/")
	return r.isOurs(finalizer) || r.isOurs(domain+"/*")
}

// role says whether an object wants its key's remote resources.
type role uint8

const (
	unrelated role = iota
	member
	leaving
	// undecided means that a read failed. The key is left as it is, so that the failure deletes nothing.
	undecided
)

// membership is an object's key and its role there.
type membership struct {
	key  string
	role role
}

// classifier finds objects' memberships, for one goroutine at a time.
type classifier[T, S, C any] struct {
	*Controller[T, S, C]
	injector *suite.Injector
	class    func(*T) bool
	key      func(*T) string
}

func (r *Controller[T, S, C]) newClassifier(injector *suite.Injector) *classifier[T, S, C] {
	c := &classifier[T, S, C]{Controller: r, injector: injector, class: func(*T) bool { return true }, key: func(*T) string { return Stay }}
	if r.Class != nil {
		c.class = r.Class(injector)
	}
	if r.Key != nil {
		c.key = r.Key(injector)
	}
	return c
}

// classify also returns the key that the object wants, which is another while it moves.
func (c *classifier[T, S, C]) classify(object *T, tracker *store.Tracker) (at membership, wanted string) {
	meta := c.Kind.Object(object)
	recorded := c.recordOf(meta).Key
	held := recorded != "" || slices.ContainsFunc(meta.GetFinalizers(), c.isOurs)
	var (
		ours bool
		err  error
	)
	reads := c.injector.Track(tracker, func() {
		err = c.rt.Recover(func() {
			ours = c.class(object)
			if ours || held {
				wanted = c.key(object)
			}
		})
	})
	held = held || ours && slices.ContainsFunc(meta.GetFinalizers(), c.isReleased)
	if wanted == Stay {
		wanted = recorded
		if wanted == "" {
			wanted = OwnKey(meta)
		}
	}
	if recorded == "" {
		recorded = wanted
	}
	wants := ours && meta.GetDeletionTimestamp() == nil
	switch unsure := err != nil || reads.Pending || reads.Unavailable; {
	case unsure && held && meta.GetDeletionTimestamp() == nil:
		return membership{recorded, undecided}, wanted
	case wants && !unsure && recorded == wanted:
		return membership{wanted, member}, wanted
	case held && wants:
		return membership{recorded, leaving}, wanted
	case held:
		return membership{recorded, leaving}, recorded
	default:
		return membership{}, ""
	}
}
