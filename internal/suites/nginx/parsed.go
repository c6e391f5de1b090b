package nginx

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

// parsedSnippet is shared by all that have its text.
type parsedSnippet struct {
	directives []conf.Directive
	// declarations are those of the directives, at any depth, that may make a variable.
	declarations []conf.Directive
	err          error
}

var parsedSnippets intern.Table[string, parsedSnippet]

func parseSnippet(text string) *parsedSnippet {
	text = strings.TrimSpace(text)
	parsed, _ := parsedSnippets.Get(text, func() (*parsedSnippet, error) {
		parsed := &parsedSnippet{}
		parsed.directives, parsed.err = conf.Parse(text)
		conf.Walk(parsed.directives, func(d *conf.Directive) {
			if d.Name == "set" || d.Name == "auth_request_set" || strings.Contains(d.Source, "<") {
				parsed.declarations = append(parsed.declarations, conf.Directive{Name: d.Name, Args: d.Args})
			}
		})
		return parsed, nil
	})
	return parsed
}

// expressions lists the texts that compiling the snippet will give to routing.CompilePCRE.
func (p *parsedSnippet) expressions() (texts []string) {
	conf.Walk(p.directives, func(d *conf.Directive) {
		if (d.Name == "rewrite" || d.Name == "gzip_disable") && len(d.Args) > 0 {
			texts = append(texts, expressionText(d.Args[0], d.Name != "rewrite"))
		}
		words := append([]string{d.Name}, d.Args...)
		for i, word := range words {
			// An operator such as ~* stands before its expression, or is joined to it.
			text, isOperator := strings.CutPrefix(strings.TrimPrefix(word, "!"), "~")
			text, ignoreCase := strings.CutPrefix(text, "*")
			if isOperator && text == "" && i+1 < len(words) {
				text = words[i+1]
				if d.Name == "if" && i+2 == len(words) {
					text = strings.TrimSuffix(text, ")")
				}
			}
			if isOperator {
				texts = append(texts, expressionText(text, ignoreCase))
			}
		}
	})
	return texts
}
