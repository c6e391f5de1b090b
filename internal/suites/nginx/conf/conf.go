// Package conf splits nginx configuration into directives, by the rules of nginx's own reader. It knows no directive.
package conf

import (
	"fmt"
	"strings"
)

const (
	// MaxDepth bounds the nesting of blocks.
	MaxDepth = 8
	// MaxBytes bounds the text, since each request pays for its statements.
	MaxBytes = 64 << 10
)

// Directive is a name with its arguments, unquoted.
type Directive struct {
	Name string
	Args []string
	// Block is nil for a directive that ends in a semicolon.
	Block []Directive
	Line  int
	// Source is the directive as it was written, with its block. It is empty for one that was not parsed.
	Source string
}

// Error is a fault at a line of the text, counted from 1.
type Error struct {
	Line int
	// Directive is empty for a fault of syntax.
	Directive string
	Message   string
}

func (e *Error) Error() string {
	if e.Directive == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	}
	return fmt.Sprintf("line %d: %.40q %s", e.Line, e.Directive, e.Message)
}

// Errorf blames the directive. The message completes its name.
func (d *Directive) Errorf(format string, args ...any) error {
	return &Error{Line: d.Line, Directive: d.Name, Message: fmt.Sprintf(format, args...)}
}

// Parse reads the content of a block, such as a snippet.
func Parse(text string) ([]Directive, error) {
	p := parser{text: text, line: 1}
	if len(text) > MaxBytes {
		return nil, p.fail(fmt.Sprintf("the text is longer than %d KiB", MaxBytes>>10))
	}
	return p.block(0)
}

// Walk yields every directive, those in blocks too.
func Walk(directives []Directive, visit func(*Directive)) {
	for i := range directives {
		visit(&directives[i])
		Walk(directives[i].Block, visit)
	}
}

type parser struct {
	text     string
	at, line int
}

func (p *parser) fail(message string) error { return &Error{Line: p.line, Message: message} }

func (p *parser) block(depth int) ([]Directive, error) {
	if depth > MaxDepth {
		return nil, p.fail(fmt.Sprintf("blocks are nested more than %d deep", MaxDepth))
	}
	directives := []Directive{}
	var (
		open  *Directive
		start int
	)
	for {
		p.skipBlanks()
		if p.at == len(p.text) {
			switch {
			case open != nil:
				return nil, open.Errorf("lacks its final semicolon")
			case depth > 0:
				return nil, p.fail("a block lacks its }")
			}
			return directives, nil
		}
		switch c := p.text[p.at]; {
		case c == '}' && open != nil:
			return nil, open.Errorf("lacks its final semicolon")
		case c == '}' && depth == 0, (c == ';' || c == '{') && open == nil:
			return nil, p.fail(fmt.Sprintf("%q is unexpected", c))
		case c == '}':
			p.at++
			return directives, nil
		case c == ';' || c == '{':
			p.at++
			if c == '{' {
				if strings.HasSuffix(open.Name, "_by_lua_block") {
					return nil, open.Errorf("is Lua, which is never run here")
				}
				var err error
				open.Block, err = p.block(depth + 1)
				if err != nil {
					return nil, err
				}
			}
			open.Source = p.text[start:p.at]
			directives, open = append(directives, *open), nil
		default:
			line := p.line
			if open == nil {
				start = p.at
			}
			word, err := p.word()
			if err != nil {
				return nil, err
			}
			if open == nil {
				open = &Directive{Name: word, Line: line}
			} else {
				open.Args = append(open.Args, word)
			}
		}
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func (p *parser) skipBlanks() {
	for comment := false; p.at < len(p.text); p.at++ {
		switch c := p.text[p.at]; {
		case c == '\n':
			p.line, comment = p.line+1, false
		case c == '#':
			comment = true
		case !comment && !isBlank(c):
			return
		}
	}
}

var unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (p *parser) word() (string, error) {
	quote, start := p.text[p.at], p.at
	if quote != '"' && quote != '\'' {
		quote = 0
	} else {
		start++
	}
	end, afterDollar := start, false
	for ; end < len(p.text); end++ {
		c := p.text[end]
		// The brace of ${name} opens no block.
		opensBlock := c == '{' && !afterDollar
		endsWord := quote == 0 && (isBlank(c) || c == ';' || opensBlock)
		endsQuote := quote != 0 && c == quote
		if endsWord || endsQuote {
			break
		}
		afterDollar = c == '$'
		if c == '\\' && end+1 < len(p.text) {
			end++
		}
	}
	if quote != 0 && end == len(p.text) {
		return "", p.fail("a quotation lacks its end")
	}
	word := p.text[start:end]
	p.at, p.line = end, p.line+strings.Count(word, "\n")
	if quote != 0 {
		p.at++
		if p.at < len(p.text) && !isBlank(p.text[p.at]) && strings.IndexByte(";{)", p.text[p.at]) < 0 {
			return "", p.fail("a quotation needs a space or a semicolon after it")
		}
	}
	return unescape.Replace(word), nil
}
