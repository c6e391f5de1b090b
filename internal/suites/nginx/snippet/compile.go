package snippet

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Compiler turns one snippet's directives into a block's filters.
type Compiler struct {
	// Namespace is the snippet's, and the only one whose Services it may name. The ConfigMap's snippets have none.
	Namespace string
	Services  read.Reader[corev1.Service]
	// Beside are the server's directives, among whose locations auth_request looks.
	Beside []conf.Directive
}

// Source is one of the snippets that make up a block.
type Source struct {
	Compiler   Compiler
	Directives []conf.Directive
	// OnFault reports a fault to the snippet's owner.
	OnFault func(error)
}

// Compile gives every source its say in the block before any inner block takes from it.
func Compile(b *block.Block, where contexts, sources ...Source) {
	var valid []Source
	for _, s := range sources {
		if err := Configure(b, s.Directives, where); err != nil {
			s.OnFault(err)
		} else {
			valid = append(valid, s)
		}
	}
	for _, s := range valid {
		if err := s.Compiler.compileBody(b, s.Directives, where, ""); err != nil {
			s.OnFault(err)
		}
	}
}

var (
	_ = declare("location", InServer|InLocation, 1, 2, nil)
	_ = declare("limit_except", InLocation, 1, many, nil)
	_ = declare("proxy_pass grpc_pass", InLocation|inIf, 1, 1, nil)
	_ = declare("internal", InLocation, 0, 0, func(b *block.Block, _ []string) error {
		if b.OwnLocation == b {
			return errors.New("is not supported in an Ingress's own location")
		}
		b.Internal = true
		return nil
	})
)

// compileBody does all that [Configure] leaves. path is the location's, if that is plain text.
func (c *Compiler) compileBody(b *block.Block, all []conf.Directive, where contexts, path string) error {
	if where == InLocation {
		if err := c.compileAuthRequest(b, all); err != nil {
			return err
		}
	}
	statements, err := c.compileScript(b, all, where)
	if err != nil {
		return err
	}
	b.Statements = append(b.Statements, statements...)
	for i := range all {
		switch d := &all[i]; d.Name {
		case "location":
			err = c.compileLocation(b, d)
		case "limit_except":
			err = compileLimitExcept(b, d)
		}
		if err != nil {
			return err
		}
	}
	if where == InServer {
		return nil
	}
	return c.compilePass(b, all, path)
}

func compileLimitExcept(b *block.Block, d *conf.Directive) error {
	inner := b.Inner()
	if err := Configure(inner, d.Block, inLimitExcept); err != nil {
		return err
	}
	except := &filterspec.ExceptMethods{Filters: append(slices.Clip(b.Filters[block.PhaseHTTPS]), block.AddressFilter(inner.Access.Entries))}
	for _, method := range d.Args {
		except.Methods = append(except.Methods, strings.ToUpper(method))
		if strings.EqualFold(method, http.MethodGet) {
			except.Methods = append(except.Methods, http.MethodHead)
		}
	}
	b.Before = append(b.Before, except)
	return nil
}

func readLocation(d *conf.Directive) (location filterspec.Location, err error) {
	modifier := ""
	path := d.Args[len(d.Args)-1]
	if len(d.Args) == 2 {
		modifier = d.Args[0]
	} else if rest := strings.TrimLeft(path, "=~*"); path != "" && path[0] != '*' {
		modifier = path[:len(path)-len(rest)]
		path = rest
	}
	location.Path = path
	switch modifier {
	case "":
		if strings.HasPrefix(path, "@") {
			location.Kind = filterspec.NamedLocation
		}
	case "=":
		location.Kind = filterspec.ExactLocation
	case "^~":
		location.Kind = filterspec.FinalPrefixLocation
	case "~", "~*":
		location.Kind = filterspec.RegexLocation
		location.Pattern, err = parse.ExpressionAfter(modifier, path)
	default:
		err = parse.BadArgument(modifier, errors.New("is not =, ^~, ~ or ~*"))
	}
	return location, err
}

func (c *Compiler) compileLocation(outer *block.Block, d *conf.Directive) error {
	location, err := readLocation(d)
	if err != nil {
		return d.Errorf("%v", err)
	}
	b := outer.Inner()
	// As in nginx, it takes the guards of the location around it, but not its redirects or its rewrite.
	b.Filters[block.PhaseRewrite], b.Filters[block.PhaseContent] = nil, nil
	if err := Configure(b, d.Block, InLocation); err != nil {
		return err
	}
	if b.ProxyHeaders.OwnedBy(b) {
		b.Forwards = false
	}
	plain := ""
	if location.Pattern == nil && location.Kind != filterspec.NamedLocation {
		plain = location.Path
	}
	if err := c.compileBody(b, d.Block, InLocation, plain); err != nil {
		return err
	}
	location.Internal = b.Internal
	location.OwnBackend = b.Passes && (b.Pass == nil || b.Pass.OwnBackend)
	location.Filters = b.Chain()
	outer.Locations = append(outer.Locations, location)
	bare, endsInSlash := strings.CutSuffix(plain, "/")
	isDirectory := endsInSlash && bare != "" && location.Kind != filterspec.ExactLocation
	if isDirectory && b.Pass != nil {
		outer.Locations = append(outer.Locations, filterspec.Location{
			Kind: filterspec.SlashLocation, Path: bare, Filters: append(b.ResponseFilters(), b.SlashRedirect(plain)),
		})
	}
	return nil
}
