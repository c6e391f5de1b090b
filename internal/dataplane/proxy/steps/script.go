package steps

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var (
	_ = defineShared(newScript)
	_ = define(func(*routing.Rematch, *Site) (Step, error) { return Func(rematch), nil })
	_ = define(func(spec *routing.InBlocks, site *Site) (Step, error) {
		return site.when(spec.Filters, func(x *exchange.Exchange) bool { return slices.Contains(spec.Blocks, x.Internal.Block) })
	})
	_ = define(func(spec *routing.ExceptMethods, site *Site) (Step, error) {
		return site.when(spec.Filters, func(x *exchange.Exchange) bool { return !slices.Contains(spec.Methods, x.Method) })
	})
)

func (s *Site) when(specs []routing.Filter, applies func(*exchange.Exchange) bool) (Step, error) {
	chain, errs := s.Chain(specs)
	return Func(func(x *exchange.Exchange) *http.Response {
		if !applies(x) {
			return nil
		}
		return chain.Continue(x, nil)
	}), errors.Join(errs...)
}

type script struct {
	*routing.Script
	before Chain
	blocks []Chain
}

func newScript(spec *routing.Script, site *Site) (Step, error) {
	before, errs := site.Chain(spec.Before)
	s := &script{Script: spec, before: before}
	for _, specs := range spec.Blocks {
		chain, more := site.Chain(specs)
		s.blocks, errs = append(s.blocks, chain), append(errs, more...)
	}
	return s, errors.Join(errs...)
}

func (*script) rewrites() {}

func (s *script) Run(x *exchange.Exchange) *http.Response {
	if s.OfServer && x.Internal.SkipServer {
		return nil
	}
	x.Internal.Block = 0
	response := s.before.Continue(x, nil)
	if response == nil {
		response, _ = execute(x, s.Statements)
	}
	if response != nil || !s.OfServer {
		s.blocks[x.Internal.Block].Continue(x, nil)
	}
	return response
}

var cleanedPath = routing.Template{{Variable: routing.VarPath}}

// execute reports whether the script ends here.
func execute(x *exchange.Exchange, statements []routing.Statement) (response *http.Response, ends bool) {
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *routing.Set:
			assign(x, statement)
		case *routing.Return:
			response = give(x, statement)
		case *routing.RewritePath:
			pattern := cmp.Or(statement.Pattern, x.Route.RewritePattern)
			if pattern != nil && x.Match(pattern, cleanedPath) {
				response, ends = rewritePath(x, statement), statement.Flag != routing.RewriteOn
			}
		case *routing.If:
			if holds(x, statement) != statement.Negate && !x.Failed {
				x.Internal.Block = statement.Block
				response, ends = execute(x, statement.Statements)
			}
		case *routing.Break:
			x.Internal.Rewritten, ends = false, true
		}
		if x.Failed {
			x.Internal.Returned = false
			return answer.Error(x, http.StatusInternalServerError), true
		}
		if ends || response != nil {
			return response, true
		}
	}
	return nil, false
}

func assign(x *exchange.Exchange, statement *routing.Set) {
	if statement.Name != routing.QueryVariable {
		x.Set(statement.Name, statement.Value.Raw(&x.Values))
		return
	}
	x.RawQuery = strings.ReplaceAll(statement.Value.ExpandURL(&x.Values), "#", "%23")
	x.Out.Query, x.Out.BareQuery, x.Failed = x.RawQuery, false, x.Failed || len(x.RawQuery) > routing.MaxVariableBytes
}

func holds(x *exchange.Exchange, condition *routing.If) bool {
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

func give(x *exchange.Exchange, statement *routing.Return) *http.Response {
	switch status := statement.Status; {
	case isRedirect(status):
		return answer.Redirect(status, locationOf(x, statement.Text, !statement.Relative))
	case status >= http.StatusBadRequest && len(statement.Text) == 0:
		return answer.Error(x, status)
	case status == http.StatusNoContent || status == http.StatusNotModified:
		return answer.New(status, "", nil)
	default:
		x.Internal.Returned = true
		return answer.New(status, cmp.Or(extensionTypes[strings.ToLower(path.Ext(x.Path))], statement.ContentType), []byte(statement.Text.Raw(&x.Values)))
	}
}

func isRedirect(status int) bool {
	return status >= http.StatusMovedPermanently && status <= http.StatusSeeOther || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func rewritePath(x *exchange.Exchange, statement *routing.RewritePath) *http.Response {
	query := x.RawQuery
	if statement.DropQuery {
		query = ""
	}
	if statement.Status != 0 {
		return answer.Redirect(statement.Status, withQuery(locationOf(x, statement.Target, !statement.Relative), query))
	}
	path, own, _ := strings.Cut(statement.Target.ExpandURL(&x.Values), "?")
	if own != "" && query != "" {
		own += "&"
	}
	if !moveTo(x, path, own+query) {
		return answer.Error(x, http.StatusBadRequest)
	}
	x.Internal.Rewritten = statement.Flag != routing.RewriteBreak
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

func rematch(x *exchange.Exchange) *http.Response {
	if !x.Internal.Rewritten {
		return nil
	}
	x.Internal.Pending, x.Internal.SkipServer = true, true
	return answer.Error(x, http.StatusInternalServerError)
}
