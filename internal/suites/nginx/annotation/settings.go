package annotation

import (
	"cmp"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

// Settings are an Ingress's annotations, parsed. Parsers replace a field and
// never change what it points to, since the defaults are shared.
type Settings struct {
	Variables variable.Scope
	AccessLog bool

	Paths     Paths
	Backend   block.Backend
	Balancing Balancing
	Access    Access
	Host      Host
	CORS      CORS
	Headers   Headers
	Snippets  Snippets
	Tracing   routing.Tracing
	Firewall  firewall.Settings
	FastCGI   FastCGI
	Mirror    Mirror
}

// Defaults gives the settings of an Ingress that has no annotations. They come from the registry's own parsers, so the docs cannot disagree with them.
func Defaults(dialect routing.Dialect) Settings {
	if dialect == routing.Nginx {
		return nginxDefaults()
	}
	return standardDefaults()
}

var standardDefaults = sync.OnceValue(func() Settings {
	return parseDefaults(func(a *Annotation) string { return a.Default })
})

var nginxDefaults = sync.OnceValue(func() Settings {
	return parseDefaults(func(a *Annotation) string { return cmp.Or(a.NginxDefault, a.Default) })
})

func parseDefaults(defaultOf func(*Annotation) string) Settings {
	var s Settings
	for _, a := range byName {
		value := defaultOf(a)
		if value == "" || a.Parse == nil {
			continue
		}
		if err := a.Parse(&s, value); err != nil {
			panic(fmt.Sprintf("the default of %s: %v", a.Name, err))
		}
	}
	return s
}

// into makes a registry parser from a value's parser and its place in the settings.
func into[V any](parser func(string) (V, error), place func(*Settings) *V) func(*Settings, string) error {
	return within(func(_ *variable.Scope, text string) (V, error) { return parser(text) }, place)
}

// within is into for a value whose meaning depends on the Ingress's name or namespace.
func within[V any](parser func(*variable.Scope, string) (V, error), place func(*Settings) *V) func(*Settings, string) error {
	return func(s *Settings, text string) error {
		value, err := parser(&s.Variables, text)
		if err == nil {
			*place(s) = value
		}
		return err
	}
}

// objectName reads a reference from an Ingress, whose own namespace is the default.
func objectName(s *variable.Scope, text string) (types.NamespacedName, error) {
	return parse.NamespacedName(text, s.Namespace)
}
