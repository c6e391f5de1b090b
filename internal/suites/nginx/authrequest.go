package nginx

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
)

var (
	_ = declare("auth_request", inServer|inLocation, 1, 1, func(b *block, args []string) error {
		if b.authRequest = args[0]; args[0] == "off" {
			b.authRequest = ""
			b.filters[phaseAuthentication] = slices.DeleteFunc(slices.Clone(b.filters[phaseAuthentication]), isExternalAuth)
		}
		return nil
	})
	_ = declare("auth_request_set", anyLevel, 2, 2, func(b *block, args []string) error {
		assignment, err := b.set(args)
		if err == nil {
			b.authAssigns.add(b, *assignment)
		}
		return err
	})
	// The request for an opinion never has a body, and always has the client's headers.
	_ = accept("proxy_pass_request_body proxy_pass_request_headers", anyLevel|inAuth, 1, 1)
	_ = value("proxy_method", inLocation|inAuth, oneOf(everyMethod...), func(b *block) *string { return &b.backend.method })
)

func isExternalAuth(filter routing.Filter) bool {
	_, ok := filter.(*filterspec.ExternalAuth)
	return ok
}

// compileAuthRequest gives a location's external authentication its assignments. One that
// auth_request names takes its URL and headers from the server's location of that path.
func (c *compiler) compileAuthRequest(b *block, all []conf.Directive) error {
	guards := slices.Clone(b.filters[phaseAuthentication])
	at := slices.IndexFunc(guards, isExternalAuth)
	if b.authRequest != "" && at < 0 {
		external, err := c.authLocation(b)
		if err != nil {
			d := conf.Directive{Name: "auth_request", Line: 1}
			if own := slices.IndexFunc(all, func(other conf.Directive) bool { return other.Name == d.Name }); own >= 0 {
				d = all[own]
			}
			return d.Errorf("%v", err)
		}
		if external != nil {
			at, guards = len(guards), append(guards, external)
		}
	}
	if at >= 0 && len(b.authAssigns.entries) > 0 {
		external, _ := guards[at].(*filterspec.ExternalAuth)
		external = new(*external)
		external.Assign, guards[at] = b.authAssigns.entries, external
	}
	b.filters[phaseAuthentication] = guards
	return nil
}

// authLocation is nil for the location that is itself asked.
func (c *compiler) authLocation(b *block) (*filterspec.ExternalAuth, error) {
	if b.internal {
		return nil, nil
	}
	for i := range c.beside {
		d := &c.beside[i]
		if d.Name != "location" || len(d.Args) == 0 || strings.TrimPrefix(d.Args[len(d.Args)-1], "=") != b.authRequest {
			continue
		}
		asked := &block{settings: b.settings}
		pass := slices.IndexFunc(d.Block, func(d conf.Directive) bool { return d.Name == "proxy_pass" && len(d.Args) == 1 })
		if pass < 0 {
			break
		}
		rest := slices.DeleteFunc(slices.Clone(d.Block), func(d conf.Directive) bool { return d.Name == "proxy_pass" || d.Name == "internal" })
		external := &filterspec.ExternalAuth{Subrequest: filterspec.BareSubrequest}
		target, err := c.authSnippet(asked, external, rest, d.Block[pass].Args[0])
		if err != nil {
			return nil, err
		}
		if _, rest, _ := strings.Cut(target, "://"); !strings.ContainsAny(rest, "/$") {
			target += b.authRequest
		}
		external.URL, err = absoluteURL(b.settings, target)
		return external, err
	}
	return nil, errors.New("needs a location of that path, with a proxy_pass, in server-snippet")
}

// authSnippet applies the directives of the location that asks for an opinion. It returns the target with the variables that they set written out.
func (c *compiler) authSnippet(b *block, external *filterspec.ExternalAuth, all []conf.Directive, target string) (string, error) {
	if err := b.configure(all, inAuth); err != nil {
		return "", err
	}
	for i := range all {
		if d := &all[i]; d.Name == "set" {
			assignment, err := b.set(d.Args)
			if err != nil {
				return "", d.Errorf("%v", err)
			}
			if external.Before = append(external.Before, *assignment); target == d.Args[0] {
				target = d.Args[1]
			}
		}
	}
	external.Method = cmp.Or(b.backend.method, external.Method)
	external.Headers = append(slices.Clip(external.Headers), b.proxyHeaders.entries...)
	return target, nil
}
