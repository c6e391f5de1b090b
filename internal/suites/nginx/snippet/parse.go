package snippet

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

// Parsed is shared by all that have its text.
type Parsed struct {
	Directives []conf.Directive
	// Declarations are those of the directives, at any depth, that may make a variable.
	Declarations []conf.Directive
	err          error
}

var parsedSnippets intern.Table[string, Parsed]

// Parse parses each text once.
func Parse(text string) *Parsed {
	text = strings.TrimSpace(text)
	parsed, _ := parsedSnippets.Get(text, func() (*Parsed, error) {
		parsed := &Parsed{}
		parsed.Directives, parsed.err = conf.Parse(text)
		conf.Walk(parsed.Directives, func(d *conf.Directive) {
			if d.Name == "set" || d.Name == "auth_request_set" || strings.Contains(d.Source, "<") {
				parsed.Declarations = append(parsed.Declarations, conf.Directive{Name: d.Name, Args: d.Args})
			}
		})
		return parsed, nil
	})
	return parsed
}

// Directives gives the directives of a text, or an [Error].
func Directives(text string) ([]conf.Directive, error) {
	parsed := Parse(text)
	if parsed.err != nil {
		return nil, Error{Cause: parsed.err}
	}
	return parsed.Directives, nil
}

// Error says where the fault is, so the snippet need not be quoted.
type Error struct{ Cause error }

func (e Error) Error() string { return e.Cause.Error() }
