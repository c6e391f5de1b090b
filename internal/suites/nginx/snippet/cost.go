package snippet

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// What compiled snippets take, in bytes.
const (
	// textBytes is for each byte of a snippet.
	textBytes = 16
	// A directive that locations cannot share takes directiveBytes in each, and one with a block blockBytes.
	directiveBytes = 200
	blockBytes     = 2 << 10
)

// Costly is the part of a snippet that all its users share.
type Costly string

func (s Costly) Size() int {
	size := textBytes * len(s)
	for _, text := range Parse(string(s)).expressions() {
		size += min(regexsize.Of(text), regexsize.Max)
	}
	return size
}

func (s Costly) Compile() any {
	parsed := Parse(string(s))
	return []any{parsed, CompileAll(parsed.expressions())}
}

// CompileAll compiles expressions ahead of their use.
func CompileAll(texts []string) (compiled []*routing.Expression) {
	for _, text := range texts {
		expression, _ := routing.CompilePCRE(text) // The translation reports the fault.
		compiled = append(compiled, expression)
	}
	return compiled
}

// ConfiguredSize is what a snippet takes in each block that it configures.
func ConfiguredSize(text string) (size int) {
	conf.Walk(Parse(text).Directives, func(d *conf.Directive) {
		switch {
		case isPlainStatement(d):
			size += textBytes
		case d.Block != nil:
			size += blockBytes
		default:
			size += directiveBytes
		}
	})
	return size
}

// expressions lists the texts that compiling the snippet will give to routing.CompilePCRE.
func (p *Parsed) expressions() (texts []string) {
	conf.Walk(p.Directives, func(d *conf.Directive) {
		if d.Name == "rewrite" && len(d.Args) > 0 {
			texts = append(texts, parse.ExpressionText(d.Args[0]))
		}
		if d.Name == "gzip_disable" && len(d.Args) > 0 {
			texts = append(texts, parse.CaselessText(d.Args[0]))
		}
		texts = append(texts, expressionsAfterOperators(d)...)
	})
	return texts
}

// expressionsAfterOperators finds each ~ or ~*, which stands before its expression or is joined to it.
func expressionsAfterOperators(d *conf.Directive) (texts []string) {
	words := append([]string{d.Name}, d.Args...)
	for i, word := range words {
		operator, text := parse.CutOperator(strings.TrimPrefix(word, "!"))
		if operator == "" {
			continue
		}
		if text == "" && i+1 < len(words) {
			text = words[i+1]
			endsCondition := d.Name == "if" && i+2 == len(words)
			if endsCondition {
				text = strings.TrimSuffix(text, ")")
			}
		}
		if operator == "~*" {
			texts = append(texts, parse.CaselessText(text))
		} else {
			texts = append(texts, parse.ExpressionText(text))
		}
	}
	return texts
}
