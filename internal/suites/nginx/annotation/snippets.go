package annotation

import (
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

const ServerSnippet = "server-snippet"

type Snippets struct{ Location, Auth []conf.Directive }

var snippetAnnotations = []Annotation{
	{Name: "configuration-snippet", Snippet: true, Restricts: true, Parse: into(snippet.Directives, func(s *Settings) *[]conf.Directive { return &s.Snippets.Location }),
		Meaning: "[Directives](snippets.md) for each of this Ingress's locations."},
	{Name: ServerSnippet, Snippet: true, Restricts: true, HostWide: true, Parse: func(_ *Settings, text string) error {
		_, err := snippet.Directives(text)
		return err
	}, Meaning: "Directives for the host, which all its Ingresses follow. The oldest Ingress's counts."},
	{Name: "auth-snippet", Snippet: true, Restricts: true, Parse: into(snippet.Directives, func(s *Settings) *[]conf.Directive { return &s.Snippets.Auth }),
		Meaning: "Directives for the request to `auth-url`."},
}
