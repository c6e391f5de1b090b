package annotation

import (
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	// Prefix starts the name of every annotation here.
	Prefix = misplaced.NginxPrefix
	// OldPrefix is one that ingress-nginx stopped reading long ago.
	OldPrefix = "ingress.kubernetes.io/"
)

// Support is how far an annotation is carried out.
type Support uint8

const (
	// Supported annotations work.
	Supported Support = iota
	// NoEffect annotations tune something that the proxy does not have or need.
	NoEffect
	// Unsupported annotations are reported, and close their routes if they restrict access.
	Unsupported
)

// Annotation is all that is known about one name. Translation, Events, `signalbox check` and the docs all read it.
type Annotation struct {
	Name    string
	Support Support
	// Default is the value in effect without the annotation.
	Default string
	// NginxDefault replaces Default in a class of ingress-nginx's.
	NginxDefault string
	// Restricts is true if ignoring the annotation could let in a request that
	// it would keep out. When it cannot be carried out, its routes answer 503.
	Restricts bool
	// HostWide annotations cover every route of their hosts.
	HostWide bool
	// Meaning is its line in the docs or, if it is unsupported, the remedy.
	Meaning string

	// Directs marks one that restricts only by saying where and how requests go, so that a slip in its name closes nothing.
	Directs bool
	// FallsBack marks one that keeps no client out, and for which ingress-nginx takes its default in place of a malformed value.
	// In ingress-nginx's class such a value, or a slip in the name, closes nothing. An empty value closes nothing in any class.
	FallsBack bool
	// Needs names the annotation without which this one does nothing, and so closes nothing.
	Needs string
	// Otherwise, when set, says what holds after a malformed value. Parse has made that the strictest setting, so nothing is closed.
	Otherwise string
	// Global annotations take their default from the key of the same name in the controller's ConfigMap.
	Global bool
	// Snippet annotations are forbidden by allow-snippet-annotations: false.
	Snippet bool
	// InCanary annotations are the ones that count on a canary.
	InCanary bool
	// Parse stores the value. Its error completes "the value ...", and says what is valid.
	Parse func(s *Settings, value string) error
}

// NeedsNothing is true if there is nothing to carry out: the annotation has no effect, is left empty, or turns off a guard that is unsupported.
func (a *Annotation) NeedsNothing(value string) bool {
	if value == "" && (a.FallsBack || a.Directs) {
		return true
	}
	isUnsupportedGuard := a.Support == Unsupported && a.Restricts
	return a.Support == NoEffect || (isUnsupportedGuard && misplaced.SwitchedOff(value))
}

// section is a topic in the docs.
type section struct {
	title       string
	annotations []Annotation
}

var sections = []section{
	{title: "Mirroring", annotations: mirroring},
	{title: "Paths and redirects", annotations: pathsAndRedirects},
	{title: "Backends", annotations: backends},
	{title: "Balancing and canaries", annotations: balancingAndCanaries},
	{title: "Access", annotations: accessControls},
	{title: "ModSecurity", annotations: modSecurity},
	{title: "Client certificates and passthrough", annotations: clientCertificates},
	{title: "CORS", annotations: crossOrigin},
	{title: "Responses", annotations: responses},
	{title: "Snippets", annotations: snippetAnnotations},
	{title: "Tracing", annotations: traces},
	{title: "FastCGI", annotations: fastCGIAnnotations},
	{title: "Not carried out", annotations: notCarriedOut},
}

var byName = indexByName()

func indexByName() map[string]*Annotation {
	index := map[string]*Annotation{}
	for _, s := range sections {
		for i := range s.annotations {
			index[s.annotations[i].Name] = &s.annotations[i]
		}
	}
	return index
}

// Lookup returns nil for a name that ingress-nginx does not have.
func Lookup(name string) *Annotation { return byName[name] }

// Names yields every annotation of ingress-nginx, without its prefix.
func Names(yield func(string) bool) {
	for _, s := range sections {
		for i := range s.annotations {
			if !yield(s.annotations[i].Name) {
				return
			}
		}
	}
}

// Field is where an annotation stands, for a finding.
func Field(name string) string { return report.AnnotationField(Prefix + name) }
