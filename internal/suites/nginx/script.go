package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

const inScript = inServer | inLocation | inIf | inServerIf

var (
	_ = declare("set", inScript|inAuth, 2, 2, nil)
	_ = declare("return", inScript, 1, 2, nil)
	_ = declare("rewrite", inScript, 2, 3, nil)
	_ = declare("break", inScript, 0, 0, nil)
	_ = declare("if", inServer|inLocation, 1, many, nil)
)

// compileScript gives the statements among the directives, in order.
func (c *compiler) compileScript(b *block, all []conf.Directive, where contexts) (statements []filterspec.Statement, err error) {
	for i := range all {
		d := &all[i]
		if !isStatement(d) {
			continue
		}
		statement, err := c.sharedStatement(b, d, where)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

func isStatement(d *conf.Directive) bool {
	return slices.Contains([]string{"set", "return", "rewrite", "break", "if"}, d.Name)
}

// isPlainStatement is true of one that only runs. Others also configure a block, or choose the backend.
func isPlainStatement(d *conf.Directive) bool {
	choosesBackend := d.Name == "set" && len(d.Args) > 0 && strings.EqualFold(d.Args[0], "$proxy_upstream_name")
	if !isStatement(d) || choosesBackend {
		return false
	}
	for i := range d.Block {
		if !isPlainStatement(&d.Block[i]) {
			return false
		}
	}
	return true
}

// statementKey is all that a plain statement depends on.
type statementKey struct {
	source, variables, defaultType string
	where                          contexts
	relative                       bool
}

// sharedStatement compiles a plain statement once, however many locations have it.
func (c *compiler) sharedStatement(b *block, d *conf.Directive, where contexts) (filterspec.Statement, error) {
	if d.Source == "" || !isPlainStatement(d) {
		return c.compileStatement(b, d, where)
	}
	key := statementKey{
		source: d.Source, variables: b.variablesIn(d.Source), defaultType: b.response.defaultType,
		where: where, relative: b.response.relative,
	}
	switch d.Name {
	case "rewrite":
		return internStatement(&rewrites, key, c, b, d)
	case "if":
		return internStatement(&conditions, key, c, b, d)
	case "return":
		return internStatement(&returns, key, c, b, d)
	case "set":
		return internStatement(&assignments, key, c, b, d)
	default:
		return c.compileStatement(b, d, where)
	}
}

var (
	rewrites    intern.Table[statementKey, filterspec.RewritePath]
	conditions  intern.Table[statementKey, filterspec.If]
	returns     intern.Table[statementKey, filterspec.Return]
	assignments intern.Table[statementKey, filterspec.Set]
)

func internStatement[S any](table *intern.Table[statementKey, S], key statementKey, c *compiler, b *block, d *conf.Directive) (filterspec.Statement, error) {
	shared, err := table.Get(key, func() (*S, error) {
		statement, err := c.compileStatement(b, d, key.where)
		typed, _ := any(statement).(*S)
		return typed, err
	})
	statement, _ := any(shared).(filterspec.Statement)
	return statement, err
}

func (c *compiler) compileStatement(b *block, d *conf.Directive, where contexts) (statement filterspec.Statement, err error) {
	switch d.Name {
	case "if":
		return c.compileIf(b, d, where)
	case "set":
		statement, err = b.set(d.Args)
	case "return":
		statement, err = b.returnStatement(d.Args)
	case "rewrite":
		statement, err = b.rewrite(d.Args)
	default:
		statement = &filterspec.Break{}
	}
	if err != nil {
		return nil, d.Errorf("%v", err)
	}
	return statement, nil
}

func (c *compiler) compileIf(b *block, d *conf.Directive, where contexts) (filterspec.Statement, error) {
	statement, err := b.condition(d.Args)
	if err != nil {
		return nil, d.Errorf("%v", err)
	}
	inner, inside := b.inner(), inServerIf
	if where == inLocation {
		inside = inIf
	}
	// An if that configures nothing has the filters of the block around it, which is block zero.
	if where == inLocation && !isPlainStatement(d) {
		b.ifs = append(b.ifs, inner)
		statement.Block = len(b.ifs)
	}
	if err := inner.configure(d.Block, inside); err != nil {
		return nil, err
	}
	if statement.Statements, err = c.compileScript(inner, d.Block, inside); err != nil {
		return nil, err
	}
	return statement, c.compilePass(inner, d.Block, "")
}

func (b *block) condition(args []string) (*filterspec.If, error) {
	args = slices.Clone(args)
	first, opens := strings.CutPrefix(args[0], "(")
	args[0] = first
	last, closes := strings.CutSuffix(args[len(args)-1], ")")
	if args[len(args)-1] = last; last == "" && len(args) > 1 {
		args = args[:len(args)-1]
	}
	if first == "" && len(args) > 1 {
		args = args[1:]
	}
	switch {
	case strings.HasPrefix(strings.TrimPrefix(args[0], "!"), "-"):
		return nil, errFile
	case !opens || !closes || len(args) != 1 && len(args) != 3 || !strings.HasPrefix(args[0], "$"):
		return nil, errors.New("needs a condition such as ($host = a.example.com)")
	}
	statement := &filterspec.If{}
	var err error
	if statement.Value, err = b.text(args[0]); err != nil || len(args) == 1 {
		return statement, err
	}
	var operator string
	switch operator, statement.Negate = strings.CutPrefix(args[1], "!"); operator {
	case "=":
		statement.Equals = new(routing.Template)
		*statement.Equals, err = b.text(args[2])
	case "~", "~*":
		statement.Pattern, err = expression(args[2], operator == "~*")
	default:
		err = badArgument(args[1], errors.New("is not one of =, !=, ~, !~, ~* and !~*"))
	}
	return statement, err
}

// expressionText has the dot match a newline too, so that an escaped one steps round no guard.
func expressionText(text string, ignoreCase bool) string {
	if ignoreCase {
		return "(?si)" + text
	}
	return "(?s)" + text
}

func expression(text string, ignoreCase bool) (*routing.Expression, error) {
	compiled, err := routing.CompilePCRE(expressionText(text, ignoreCase))
	switch {
	case errors.Is(err, regexsize.ErrTooLarge):
		return nil, badArgument(text, fmt.Errorf("is too large: %w", err))
	case err != nil:
		return nil, badArgument(text, errors.New("is not a regular expression"))
	}
	return compiled, nil
}

func (b *block) set(args []string) (*filterspec.Set, error) {
	name, ok := strings.CutPrefix(strings.ToLower(args[0]), "$")
	if !ok || b.declared[name] == nil {
		return nil, badArgument(args[0], errors.New("is not a variable that can be changed"))
	}
	if name == "proxy_upstream_name" {
		b.upstream = args[1]
	}
	value, err := b.text(args[1])
	return &filterspec.Set{Name: name, Value: value}, err
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

func (b *block) returnStatement(args []string) (*filterspec.Return, error) {
	if len(args) == 1 && isURL(args[0]) {
		args = []string{"302", args[0]}
	}
	status, err := between(200, 599)(args[0])
	if err != nil {
		return nil, badArgument(args[0], err)
	}
	statement := &filterspec.Return{Status: status, ContentType: cmp.Or(b.response.defaultType, "text/html"), Relative: b.response.relative}
	if len(args) == 2 {
		statement.Text, err = b.text(args[1])
	}
	return statement, err
}

func (b *block) rewrite(args []string) (statement *filterspec.RewritePath, err error) {
	statement = &filterspec.RewritePath{Relative: b.response.relative}
	if statement.Pattern, err = expression(args[0], false); err != nil {
		return nil, err
	}
	if isURL(args[1]) {
		statement.Status = http.StatusFound
	}
	switch flag := strings.Join(args[2:], ""); flag {
	case "":
	case "last":
		statement.Flag = filterspec.RewriteLast
	case "break":
		statement.Flag = filterspec.RewriteBreak
	case "redirect":
		statement.Status = http.StatusFound
	case "permanent":
		statement.Status = http.StatusMovedPermanently
	default:
		return nil, badArgument(flag, errors.New("is not last, break, redirect or permanent"))
	}
	var target string
	target, statement.DropQuery = strings.CutSuffix(args[1], "?")
	statement.Target, err = b.text(target)
	return statement, err
}
