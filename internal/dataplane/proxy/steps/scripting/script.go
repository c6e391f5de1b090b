// Package scripting runs what nginx's snippets compile to: scripts, locations and internal redirects.
package scripting

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = steps.DefineShared(newScript)
	_ = steps.Define(func(*filterspec.Rematch, *steps.Site) (pipeline.Step, error) { return rematch{}, nil })
	_ = steps.Define(func(spec *filterspec.InBlocks, site *steps.Site) (pipeline.Step, error) {
		return conditional(site, spec.Filters, func(x *exchange.Exchange) bool { return slices.Contains(spec.Blocks, x.Script.Block) })
	})
	_ = steps.Define(func(spec *filterspec.ExceptMethods, site *steps.Site) (pipeline.Step, error) {
		return conditional(site, spec.Filters, func(x *exchange.Exchange) bool { return !slices.Contains(spec.Methods, x.Method) })
	})
)

func conditional(s *steps.Site, specs []routing.Filter, applies func(*exchange.Exchange) bool) (pipeline.Step, error) {
	chain, errs := s.Chain(specs)
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		if !applies(x) {
			return exchange.Continue()
		}
		return chain.Run(x)
	}), errors.Join(errs...)
}

type script struct {
	*filterspec.Script
	before pipeline.Chain
	blocks []pipeline.Chain
}

func newScript(spec *filterspec.Script, site *steps.Site) (pipeline.Step, error) {
	before, errs := site.Chain(spec.Before)
	s := &script{Script: spec, before: before}
	for _, specs := range spec.Blocks {
		chain, more := site.Chain(specs)
		s.blocks, errs = append(s.blocks, chain), append(errs, more...)
	}
	return s, errors.Join(errs...)
}

func (*script) OnlyRewrites() {}

func (s *script) Run(x *exchange.Exchange) exchange.Result {
	if s.OfServer && x.Redirect.SkipServerScript {
		return exchange.Continue()
	}
	x.Script.Block = 0
	result := s.before.Run(x)
	if result.Continues() {
		if response, _ := execute(x, s.Statements); response != nil {
			result = exchange.Answer(response)
		}
	}
	// A server's blocks edit only its own answers.
	if !result.Continues() || !s.OfServer {
		s.blocks[x.Script.Block].Run(x)
	}
	return result
}

var cleanedPath = routing.Template{{Variable: routing.VarPath}}

// execute reports whether the script ends here.
func execute(x *exchange.Exchange, statements []filterspec.Statement) (response *message.Response, ends bool) {
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *filterspec.Set:
			Assign(x, statement)
		case *filterspec.Return:
			response = give(x, statement)
		case *filterspec.RewritePath:
			pattern := cmp.Or(statement.Pattern, x.Route.RewritePattern)
			if pattern != nil && x.Match(pattern, cleanedPath) {
				response, ends = rewritePath(x, statement), statement.Flag != filterspec.RewriteOn
			}
		case *filterspec.If:
			if holds(x, statement) != statement.Negate && !x.Failed {
				x.Script.Block = statement.Block
				response, ends = execute(x, statement.Statements)
			}
		case *filterspec.Break:
			x.Script.ChangedPath, ends = false, true
		}
		if x.Failed {
			x.FromScript = false
			return answer.Error(x, http.StatusInternalServerError), true
		}
		if ends || response != nil {
			return response, true
		}
	}
	return nil, false
}

func Assign(x *exchange.Exchange, statement *filterspec.Set) {
	if statement.Name != filterspec.QueryVariable {
		x.Set(statement.Name, statement.Value.Raw(&x.Values))
		return
	}
	x.RawQuery = strings.ReplaceAll(statement.Value.ExpandURL(&x.Values), "#", "%23")
	x.Out.Query, x.Out.BareQuery, x.Failed = x.RawQuery, false, x.Failed || len(x.RawQuery) > routing.MaxVariableBytes
}

func holds(x *exchange.Exchange, condition *filterspec.If) bool {
	switch {
	case condition.Pattern != nil:
		return x.Match(condition.Pattern, condition.Value)
	case condition.Equals != nil:
		return condition.Value.Raw(&x.Values) == condition.Equals.Raw(&x.Values)
	default:
		return condition.Value.Holds(&x.Values)
	}
}

// extensionTypes are those of nginx's table that a snippet's own answers are likely to meet.
var extensionTypes = map[string]string{
	".html": "text/html", ".htm": "text/html", ".txt": "text/plain", ".json": "application/json", ".xml": "text/xml", ".js": "application/javascript", ".css": "text/css",
}

func give(x *exchange.Exchange, statement *filterspec.Return) *message.Response {
	switch status := statement.Status; {
	case steps.IsRedirect(status):
		return answer.Redirect(status, steps.LocationOf(x, statement.Text, !statement.Relative))
	case status >= http.StatusBadRequest && len(statement.Text) == 0:
		return answer.Fail(x, status, exchange.StepAnswered)
	case status == http.StatusNoContent || status == http.StatusNotModified:
		return answer.New(status, "", nil)
	default:
		x.FromScript = true
		return answer.New(status, cmp.Or(extensionTypes[strings.ToLower(path.Ext(x.Path))], statement.ContentType), []byte(statement.Text.Raw(&x.Values)))
	}
}

func rewritePath(x *exchange.Exchange, statement *filterspec.RewritePath) *message.Response {
	query := x.RawQuery
	if statement.DropQuery {
		query = ""
	}
	if statement.Status != 0 {
		return answer.Redirect(statement.Status, steps.WithQuery(steps.LocationOf(x, statement.Target, !statement.Relative), query))
	}
	path, own, _ := strings.Cut(statement.Target.ExpandURL(&x.Values), "?")
	if own != "" && query != "" {
		own += "&"
	}
	if !moveTo(x, path, own+query) {
		return answer.Error(x, http.StatusBadRequest)
	}
	x.Script.ChangedPath = statement.Flag != filterspec.RewriteBreak
	return nil
}

// moveTo fails if the request's part in the path would make a dot segment, and so leave the folder that the directive names.
func moveTo(x *exchange.Exchange, path, query string) bool {
	path = "/" + strings.TrimPrefix(strings.ReplaceAll(path, "#", "%23"), "/")
	if _, raw, err := routing.CleanPath(path); err != nil || raw != path || len(path)+len(query) > routing.MaxVariableBytes || x.SetPath(path) != nil {
		return false
	}
	x.RawQuery = query
	x.Out.Path, x.Out.Query, x.Out.BareQuery = path, query, false
	return true
}

type rematch struct{}

func (rematch) OnlyRewrites() {}

func (rematch) Run(x *exchange.Exchange) exchange.Result {
	if !x.Script.ChangedPath {
		return exchange.Continue()
	}
	return exchange.RouteAgain(exchange.InternalRedirect{SkipServerScript: true})
}
