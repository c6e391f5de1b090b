package wanted

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Finalizer is that of the suite's rows.
const Finalizer = "signalbox.dev/alb"

const reasonClassMissing = "ClassMissing"

// classNote remembers which IngressClass served an Ingress, so that the class's absence is not taken for the Ingress's own choice.
type classNote struct {
	// Class is empty if no object was needed.
	Class string `json:"class,omitempty"`
	// Default is true if the Ingress named none.
	Default bool `json:"default,omitempty"`
	// Parameters is true if the class had any.
	Parameters bool `json:"parameters,omitempty"`
}

func (n classNote) String() string {
	text, _ := json.Marshal(n) // Strings and booleans always encode.
	return string(text)
}

// classNoteOf is false for an Ingress that has had no pass, or only those of a release that kept no note.
func classNoteOf(ingress *netv1.Ingress) (note classNote, ok bool) {
	err := json.Unmarshal([]byte(provision.NoteOf(ingress, Finalizer)), &note)
	return note, err == nil
}

func newClassNote(ingress *netv1.Ingress, class *netv1.IngressClass) classNote {
	if class == nil {
		return classNote{}
	}
	return classNote{Class: class.Name, Default: aws.ToString(ingress.Spec.IngressClassName) == "", Parameters: class.Spec.Parameters != nil}
}

// lostClass reports whether the named class, which has no object now, had one that the Ingress depends on.
func lostClass(ingress *netv1.Ingress, name string) bool {
	if _, annotated := ingress.Annotations[classAnnotation]; annotated {
		return false
	}
	if note, ok := classNoteOf(ingress); ok {
		servedUnderIt := note.Class != "" && note.Class == name
		needsObject := note.Parameters || name != className
		return servedUnderIt && needsObject
	}
	if name == className {
		return wasGroupedByClass(ingress)
	}
	return slices.Contains(ingress.Finalizers, Finalizer)
}

// wasGroupedByClass reports whether AWS's controller had the Ingress in a group that the Ingress does not name.
func wasGroupedByClass(ingress *netv1.Ingress) bool {
	return slices.ContainsFunc(ingress.Finalizers, func(finalizer string) bool {
		group, ok := strings.CutPrefix(finalizer, "group."+naming.IngressDomain)
		return ok && group != GroupOf(ingress)
	})
}

func classMissing(remedy, format string, args ...any) classParams {
	return classParams{missing: true, Fault: new(report.Refusef(reasonClassMissing, "spec.ingressClassName", format, args...).Fix("%s", remedy))}
}

// classAnnotations are those that a class's parameters can replace, beside listeners' attributes.
var classAnnotations = []string{
	annotation.GroupName, annotation.BalancerName, annotation.Scheme, annotation.AddressType, annotation.TargetType, annotation.InboundCIDRs, annotation.PrefixLists, annotation.CertificateARN,
	annotation.SSLPolicy, annotation.SSLRedirect, annotation.WebACL, annotation.WebACLName, annotation.ResourceTags, annotation.BalancerAttributes, annotation.Subnets,
}

// holdWithoutClass keeps all that the member has. Its annotations may be ones that the missing parameters overruled, so they do not count.
func (m *Member) holdWithoutClass(fault report.Finding) {
	for _, name := range classAnnotations {
		delete(m.Values, name)
	}
	m.Unseen = true
	m.Unclaimed = true
	m.Hold(fault)
}

// NoteClass records the Ingress's class in its note. The note of a class that has gone stays.
func (in ClassReader) NoteClass(m *Ingress) {
	name, class := in.classOf(m.Object)
	if class != nil || !lostClass(m.Object, name) {
		m.Note = newClassNote(m.Object, class).String()
	}
}
