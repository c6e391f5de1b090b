package report

import (
	"fmt"
	"slices"
)

// Severity says what a finding did to its object.
type Severity uint8

const (
	// Note is information. It raises no Event, unless it comes from [Eventf].
	Note Severity = iota
	// Warning means that the object works, with a part ignored or changed.
	Warning
	// Refusal means that the object, or a part of it, does not work.
	Refusal
)

func (s Severity) String() string {
	return [...]string{"note", "warning", "refusal"}[s]
}

// Finding is one thing that an object's owner should know. It never holds a
// value from a Secret.
type Finding struct {
	Severity Severity
	// Reason is a CamelCase word, used as the Event's reason.
	Reason string
	// Field is a path such as spec.rules[0].host; see AnnotationField.
	Field   string
	Message string
	Remedy  string
	// AsOriginal marks a Warning about input that the product which we stand in for ignores too, so that moving changes nothing.
	AsOriginal bool
	// Normal marks a Note that becomes a Normal Event.
	Normal bool
}

// Notef builds a Note.
func Notef(reason, field, format string, args ...any) Finding {
	return Finding{Severity: Note, Reason: reason, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Eventf builds a Note that becomes a Normal Event. One is written when a function starts to return it.
func Eventf(reason, format string, args ...any) Finding {
	return Finding{Severity: Note, Normal: true, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Warnf builds a Warning.
func Warnf(reason, field, format string, args ...any) Finding {
	return Finding{Severity: Warning, Reason: reason, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Refusef builds a Refusal.
func Refusef(reason, field, format string, args ...any) Finding {
	return Finding{Severity: Refusal, Reason: reason, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Fix returns the finding with its remedy.
func (f Finding) Fix(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// String gives "field: message; remedy".
func (f Finding) String() string {
	text := f.Message
	if f.Field != "" {
		text = f.Field + ": " + text
	}
	if f.Remedy != "" {
		text += "; " + f.Remedy
	}
	return text
}

// AnnotationField is the Field of a finding about an annotation.
func AnnotationField(name string) string {
	return "metadata.annotations[" + name + "]"
}

// Findings is a list without repeats.
type Findings []Finding

// Add appends the findings that the list does not hold yet.
func (l *Findings) Add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(*l, f) {
			*l = append(*l, f)
		}
	}
}

// Refused reports whether any finding is a Refusal.
func (l *Findings) Refused() bool {
	return slices.ContainsFunc(*l, func(f Finding) bool { return f.Severity == Refusal })
}
