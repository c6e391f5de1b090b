package snippet

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

const inScript = InServer | InLocation | inIf | inServerIf

var (
	_ = declare("set", inScript|inAuth, 2, 2, nil)
	_ = declare("return", inScript, 1, 2, nil)
	_ = declare("rewrite", inScript, 2, 3, nil)
	_ = declare("break", inScript, 0, 0, nil)
	_ = declare("if", InServer|InLocation, 1, many, nil)
)

// compileScript gives the statements among the directives, in order.
func (c *Compiler) compileScript(b *block.Block, all []conf.Directive, where contexts) (statements []filterspec.Statement, err error) {
	for i := range all {
		d := &all[i]
		if !IsStatement(d) {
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

func IsStatement(d *conf.Directive) bool {
	return slices.Contains([]string{"set", "return", "rewrite", "break", "if"}, d.Name)
}

// isPlainStatement is true of one that only runs. Others also configure a block, or choose the backend.
func isPlainStatement(d *conf.Directive) bool {
	choosesBackend := d.Name == "set" && len(d.Args) > 0 && strings.EqualFold(d.Args[0], "$proxy_upstream_name")
	if !IsStatement(d) || choosesBackend {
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
func (c *Compiler) sharedStatement(b *block.Block, d *conf.Directive, where contexts) (filterspec.Statement, error) {
	if d.Source == "" || !isPlainStatement(d) {
		return c.compileStatement(b, d, where)
	}
	key := statementKey{
		source: d.Source, variables: b.Variables.MeaningsIn(d.Source), defaultType: b.Response.DefaultType,
		where: where, relative: b.Response.Relative,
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

func internStatement[S any](table *intern.Table[statementKey, S], key statementKey, c *Compiler, b *block.Block, d *conf.Directive) (filterspec.Statement, error) {
	shared, err := table.Get(key, func() (*S, error) {
		statement, err := c.compileStatement(b, d, key.where)
		typed, _ := any(statement).(*S)
		return typed, err
	})
	statement, _ := any(shared).(filterspec.Statement)
	return statement, err
}

func (c *Compiler) compileStatement(b *block.Block, d *conf.Directive, where contexts) (statement filterspec.Statement, err error) {
	switch d.Name {
	case "if":
		return c.compileIf(b, d, where)
	case "set":
		statement, err = setStatement(b, d.Args)
	case "return":
		statement, err = returnStatement(b, d.Args)
	case "rewrite":
		statement, err = rewriteStatement(b, d.Args)
	default:
		statement = &filterspec.Break{}
	}
	if err != nil {
		return nil, d.Errorf("%v", err)
	}
	return statement, nil
}

func (c *Compiler) compileIf(b *block.Block, d *conf.Directive, where contexts) (filterspec.Statement, error) {
	statement, err := readCondition(b, d.Args)
	if err != nil {
		return nil, d.Errorf("%v", err)
	}
	inner := b.Inner()
	inside := inServerIf
	if where == InLocation {
		inside = inIf
	}
	// An if that configures nothing has the filters of the block around it, which is block zero.
	if where == InLocation && !isPlainStatement(d) {
		b.Ifs = append(b.Ifs, inner)
		statement.Block = len(b.Ifs)
	}
	if err := Configure(inner, d.Block, inside); err != nil {
		return nil, err
	}
	statement.Statements, err = c.compileScript(inner, d.Block, inside)
	if err != nil {
		return nil, err
	}
	return statement, c.compilePass(inner, d.Block, "")
}

// withoutParentheses takes them off the words of a condition, to which they may be joined.
func withoutParentheses(args []string) (words []string, hadBoth bool) {
	words = slices.Clone(args)
	first, opens := strings.CutPrefix(words[0], "(")
	words[0] = first
	last, closes := strings.CutSuffix(words[len(words)-1], ")")
	words[len(words)-1] = last
	if last == "" && len(words) > 1 {
		words = words[:len(words)-1]
	}
	if first == "" && len(words) > 1 {
		words = words[1:]
	}
	return words, opens && closes
}

func readCondition(b *block.Block, args []string) (*filterspec.If, error) {
	words, inParentheses := withoutParentheses(args)
	testsFile := strings.HasPrefix(strings.TrimPrefix(words[0], "!"), "-")
	if testsFile {
		return nil, errFile
	}
	wellFormed := inParentheses && strings.HasPrefix(words[0], "$") && (len(words) == 1 || len(words) == 3)
	if !wellFormed {
		return nil, errors.New("needs a condition such as ($host = a.example.com)")
	}
	tested, err := b.Variables.Text(words[0])
	if err != nil {
		return nil, err
	}
	statement := &filterspec.If{Value: tested}
	if len(words) == 1 {
		return statement, nil
	}
	operator, negated := strings.CutPrefix(words[1], "!")
	statement.Negate = negated
	switch operator {
	case "=":
		statement.Equals = new(routing.Template)
		*statement.Equals, err = b.Variables.Text(words[2])
	case "~", "~*":
		statement.Pattern, err = parse.ExpressionAfter(operator, words[2])
	default:
		err = parse.BadArgument(words[1], errors.New("is not one of =, !=, ~, !~, ~* and !~*"))
	}
	return statement, err
}

func setStatement(b *block.Block, args []string) (*filterspec.Set, error) {
	name, ok := strings.CutPrefix(strings.ToLower(args[0]), "$")
	if !ok || b.Variables.Declared[name] == nil {
		return nil, parse.BadArgument(args[0], errors.New("is not a variable that can be changed"))
	}
	if name == "proxy_upstream_name" {
		b.Upstream = args[1]
	}
	value, err := b.Variables.Text(args[1])
	return &filterspec.Set{Name: name, Value: value}, err
}

func returnStatement(b *block.Block, args []string) (*filterspec.Return, error) {
	if len(args) == 1 && parse.IsURL(args[0]) {
		args = []string{"302", args[0]}
	}
	status, err := parse.Between(200, 599)(args[0])
	if err != nil {
		return nil, parse.BadArgument(args[0], err)
	}
	statement := &filterspec.Return{Status: status, ContentType: cmp.Or(b.Response.DefaultType, "text/html"), Relative: b.Response.Relative}
	if len(args) == 2 {
		statement.Text, err = b.Variables.Text(args[1])
	}
	return statement, err
}

func rewriteStatement(b *block.Block, args []string) (statement *filterspec.RewritePath, err error) {
	statement = &filterspec.RewritePath{Relative: b.Response.Relative}
	statement.Pattern, err = parse.Expression(args[0])
	if err != nil {
		return nil, err
	}
	if parse.IsURL(args[1]) {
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
		return nil, parse.BadArgument(flag, errors.New("is not last, break, redirect or permanent"))
	}
	var target string
	target, statement.DropQuery = strings.CutSuffix(args[1], "?")
	statement.Target, err = b.Variables.Text(target)
	return statement, err
}
