package nginx

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
)

const (
	// Prefix starts the name of every annotation here.
	Prefix = misplaced.NginxPrefix
	// oldPrefix is one that ingress-nginx stopped reading long ago.
	oldPrefix = "ingress.kubernetes.io/"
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

	// directs marks one that restricts only by saying where and how requests go, so that a slip in its name closes nothing.
	directs bool
	// global annotations take their default from the key of the same name in the controller's ConfigMap.
	global bool
	// snippet annotations are forbidden by allow-snippet-annotations: false.
	snippet bool
	// inCanary annotations are the ones that count on a canary.
	inCanary bool
	// parse stores the value. Its error completes "the value ...", and says what is valid.
	parse func(s *settings, value string) error
}

// section is a topic of annotations. The file that registers one also carries it out.
type section struct {
	Title       string
	Annotations []Annotation
	// order is its place in the docs, and among the calls of configure.
	order int
	// configure adds what the annotations say to a location. It may be nil.
	configure func(t *translation, l *location)
}

var (
	sections []*section
	byName   = map[string]*Annotation{}
)

func register(s section) bool {
	at, _ := slices.BinarySearchFunc(sections, s.order, func(other *section, order int) int { return other.order - order })
	sections = slices.Insert(sections, at, &s)
	for i := range s.Annotations {
		byName[s.Annotations[i].Name] = &s.Annotations[i]
	}
	return true
}

// Lookup returns nil for a name that ingress-nginx does not have.
func Lookup(name string) *Annotation { return byName[name] }

// Names yields every annotation of ingress-nginx, without its prefix.
func Names(yield func(string) bool) {
	for _, s := range sections {
		for i := range s.Annotations {
			if !yield(s.Annotations[i].Name) {
				return
			}
		}
	}
}
