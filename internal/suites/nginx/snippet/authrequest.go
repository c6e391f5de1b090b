package snippet

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

var (
	_ = declare("auth_request", InServer|InLocation, 1, 1, func(b *block.Block, args []string) error {
		b.AuthRequest = args[0]
		if args[0] == "off" {
			b.AuthRequest = ""
			b.Filters[block.PhaseAuthentication] = slices.DeleteFunc(slices.Clone(b.Filters[block.PhaseAuthentication]), isExternalAuth)
		}
		return nil
	})
	_ = declare("auth_request_set", anyLevel, 2, 2, func(b *block.Block, args []string) error {
		assignment, err := setStatement(b, args)
		if err == nil {
			b.AuthAssigns.Add(b, *assignment)
		}
		return err
	})
	_ = declareValue("proxy_method", InLocation|inAuth, parse.OneOf(parse.Methods...), func(b *block.Block) *string { return &b.Backend.Method })
)

func isExternalAuth(filter routing.Filter) bool {
	_, ok := filter.(*filterspec.ExternalAuth)
	return ok
}

// compileAuthRequest gives a location's external authentication its assignments. One that
// auth_request names takes its URL and headers from the server's location of that path.
func (c *Compiler) compileAuthRequest(b *block.Block, all []conf.Directive) error {
	guards := slices.Clone(b.Filters[block.PhaseAuthentication])
	at := slices.IndexFunc(guards, isExternalAuth)
	if b.AuthRequest != "" && at < 0 {
		external, err := c.authLocation(b)
		if err != nil {
			d := conf.Directive{Name: "auth_request", Line: 1}
			if own := slices.IndexFunc(all, func(other conf.Directive) bool { return other.Name == d.Name }); own >= 0 {
				d = all[own]
			}
			return d.Errorf("%v", err)
		}
		if external != nil {
			at = len(guards)
			guards = append(guards, external)
		}
	}
	if at >= 0 && len(b.AuthAssigns.Entries) > 0 {
		external, _ := guards[at].(*filterspec.ExternalAuth)
		external = new(*external)
		external.Assign, guards[at] = b.AuthAssigns.Entries, external
	}
	b.Filters[block.PhaseAuthentication] = guards
	return nil
}

// authLocation is nil for the location that is itself asked.
func (c *Compiler) authLocation(b *block.Block) (*filterspec.ExternalAuth, error) {
	if b.Internal {
		return nil, nil
	}
	body := locationBody(c.Beside, b.AuthRequest)
	pass := slices.IndexFunc(body, func(d conf.Directive) bool { return d.Name == "proxy_pass" && len(d.Args) == 1 })
	if pass < 0 {
		return nil, errors.New("needs a location of that path, with a proxy_pass, in server-snippet")
	}
	rest := slices.DeleteFunc(slices.Clone(body), func(d conf.Directive) bool { return d.Name == "proxy_pass" || d.Name == "internal" })
	external := &filterspec.ExternalAuth{Subrequest: filterspec.BareSubrequest}
	target, err := AuthSnippet(&block.Block{Variables: b.Variables}, external, rest, body[pass].Args[0])
	if err != nil {
		return nil, err
	}
	_, afterScheme, _ := strings.Cut(target, "://")
	if !strings.ContainsAny(afterScheme, "/$") {
		target += b.AuthRequest
	}
	external.URL, err = variable.AbsoluteURL(b.Variables, target)
	return external, err
}

// locationBody gives the directives of the first location with that path, or nil.
func locationBody(all []conf.Directive, path string) []conf.Directive {
	for _, d := range all {
		if d.Name != "location" || len(d.Args) == 0 {
			continue
		}
		if strings.TrimPrefix(d.Args[len(d.Args)-1], "=") == path {
			return d.Block
		}
	}
	return nil
}

// AuthSnippet applies the directives of the location that asks for an opinion. It returns the target with the variables that they set written out.
func AuthSnippet(b *block.Block, external *filterspec.ExternalAuth, all []conf.Directive, target string) (string, error) {
	if err := Configure(b, all, inAuth); err != nil {
		return "", err
	}
	for i := range all {
		if d := &all[i]; d.Name == "set" {
			assignment, err := setStatement(b, d.Args)
			if err != nil {
				return "", d.Errorf("%v", err)
			}
			external.Before = append(external.Before, *assignment)
			if target == d.Args[0] {
				target = d.Args[1]
			}
		}
	}
	external.Method = cmp.Or(b.Backend.Method, external.Method)
	external.Headers = append(slices.Clip(external.Headers), b.ProxyHeaders.Entries...)
	return target, nil
}
