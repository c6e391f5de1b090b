package nginx

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// compiler turns one snippet's directives into a block's filters.
type compiler struct {
	// namespace is the snippet's, and the only one whose Services it may name. The ConfigMap's snippets have none.
	namespace string
	services  read.Reader[corev1.Service]
	// beside are the server's directives, among whose locations auth_request looks.
	beside []conf.Directive
}

var (
	_ = declare("location", inServer|inLocation, 1, 2, nil)
	_ = declare("limit_except", inLocation, 1, many, nil)
	_ = declare("proxy_pass grpc_pass", inLocation|inIf, 1, 1, nil)
	_ = declare("internal", inLocation, 0, 0, func(b *block, _ []string) error {
		b.internal = true
		return nil
	})
)

// compileBody does all that [block.configure] leaves. path is the location's, if that is plain text.
func (c *compiler) compileBody(b *block, all []conf.Directive, where contexts, path string) error {
	if where == inLocation {
		if err := c.compileAuthRequest(b, all); err != nil {
			return err
		}
	}
	statements, err := c.compileScript(b, all, where)
	if err != nil {
		return err
	}
	b.statements = append(b.statements, statements...)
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
	if where == inServer {
		return nil
	}
	return c.compilePass(b, all, path)
}

func compileLimitExcept(b *block, d *conf.Directive) error {
	inner := b.inner()
	if err := inner.configure(d.Block, inLimitExcept); err != nil {
		return err
	}
	except := &filterspec.ExceptMethods{Filters: append(slices.Clip(b.filters[phaseHTTPS]), addressFilter(inner.access.entries))}
	for _, method := range d.Args {
		if except.Methods = append(except.Methods, strings.ToUpper(method)); strings.EqualFold(method, http.MethodGet) {
			except.Methods = append(except.Methods, http.MethodHead)
		}
	}
	b.before = append(b.before, except)
	return nil
}

func readLocation(d *conf.Directive) (location filterspec.Location, err error) {
	modifier, path := "", d.Args[len(d.Args)-1]
	if len(d.Args) == 2 {
		modifier = d.Args[0]
	} else if rest := strings.TrimLeft(path, "=~*"); path != "" && path[0] != '*' {
		modifier, path = path[:len(path)-len(rest)], rest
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
		location.Pattern, err = expression(path, modifier == "~*")
	default:
		err = badArgument(modifier, errors.New("is not =, ^~, ~ or ~*"))
	}
	return location, err
}

func (c *compiler) compileLocation(outer *block, d *conf.Directive) error {
	location, err := readLocation(d)
	if err != nil {
		return d.Errorf("%v", err)
	}
	b := outer.inner()
	// As in nginx, it takes the guards of the location around it, but not its redirects or its rewrite.
	b.filters[phaseRewrite], b.filters[phaseContent] = nil, nil
	if err := b.configure(d.Block, inLocation); err != nil {
		return err
	}
	if b.proxyHeaders.owner == b {
		b.forwards = false
	}
	plain := ""
	if location.Pattern == nil && location.Kind != filterspec.NamedLocation {
		plain = location.Path
	}
	if err := c.compileBody(b, d.Block, inLocation, plain); err != nil {
		return err
	}
	location.Internal, location.OwnBackend, location.Filters = b.internal, b.passes && b.pass == nil, b.chain()
	outer.locations = append(outer.locations, location)
	if bare, ok := strings.CutSuffix(plain, "/"); ok && bare != "" && b.pass != nil && location.Kind != filterspec.ExactLocation {
		outer.locations = append(outer.locations, filterspec.Location{
			Kind: filterspec.SlashLocation, Path: bare, Filters: append(b.responseFilters(), slashRedirect(plain, b.response.relative)),
		})
	}
	return nil
}

// ownUpstream is ingress-nginx's name for whichever Service $proxy_upstream_name says.
const ownUpstream = "upstream_balancer"

// compilePass reads the block's proxy_pass. Changing $proxy_upstream_name in an Ingress's own location is one too.
func (c *compiler) compilePass(b *block, all []conf.Directive, path string) (err error) {
	var d *conf.Directive
	for i := range all {
		if all[i].Name == "proxy_pass" || all[i].Name == "grpc_pass" {
			d = &all[i]
			break
		}
		if all[i].Name == "set" && all[i].Args[0] == "$proxy_upstream_name" && b.forwards {
			d = &conf.Directive{Name: "set", Args: []string{"http://" + ownUpstream}, Line: all[i].Line}
		}
	}
	if d == nil {
		return nil
	}
	target := d.Args[0]
	if d.Name == "grpc_pass" && !strings.Contains(target, "://") {
		target = "grpc://" + target
	}
	if b.pass, err = c.proxyPass(b, strings.Replace(target, "grpc", "http", map[bool]int{true: 1}[d.Name == "grpc_pass"]), path); err != nil {
		return d.Errorf("%v", err)
	}
	if b.passes = true; b.pass != nil && d.Name == "grpc_pass" {
		b.pass.Backend.Protocol, b.backend.protocol = routing.HTTP2, "GRPC"
	}
	return nil
}

func (c *compiler) proxyPass(b *block, target, path string) (*filterspec.ProxyPass, error) {
	pass := &filterspec.ProxyPass{Backend: routing.Backend{Weight: 1}, Timeouts: b.backend.timeouts}
	pass.KeepHost = b.forwards || slices.ContainsFunc(b.proxyHeaders.entries, func(h filterspec.HeaderTemplate) bool { return h.Name == "Host" })
	var err error
	if pass.URL, err = b.text(target); err != nil {
		return nil, err
	}
	fixed, _, varies := strings.Cut(target, "$")
	parsed, err := url.Parse(fixed)
	if !varies {
		pass.Replaces = path
	}
	if varies && (err != nil || parsed.Path == "" && !strings.HasSuffix(target[len(fixed):], "uri") && !strings.HasPrefix(target[len(fixed):], "$request_uri") || parsed.Host == "") {
		pass.Backend.TLS = b.backend.anonymousTLS("")
		return pass, nil
	}
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.Hostname() == "unix" {
		return nil, badArgument(target, errors.New("is not an http:// or https:// URL"))
	}
	if !varies && parsed.Path != "" && path == "" {
		return nil, errors.New("has a path, which nginx allows only in a location that is plain text")
	}
	if parsed.Host == ownUpstream {
		if b.upstream == "" && b.ownLocation != nil {
			return nil, nil // The route's own backend answers.
		}
		if pass.Backend, err = c.upstream(b.upstream); err != nil {
			return nil, err
		}
	} else {
		pass.Backend.Address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme]))
	}
	if parsed.Scheme == "https" {
		pass.Backend.TLS = b.backend.anonymousTLS(parsed.Hostname())
	}
	return pass, nil
}

// upstream finds the Service that ingress-nginx calls namespace-name-port.
func (c *compiler) upstream(name string) (routing.Backend, error) {
	rest, ours := strings.CutPrefix(name, c.namespace+"-")
	cut := strings.LastIndexByte(rest, '-')
	if !ours || c.namespace == "" || cut < 0 || strings.Contains(name, "$") {
		return routing.Backend{}, errors.New("needs $proxy_upstream_name set to NAMESPACE-SERVICE-PORT, for a Service of this namespace")
	}
	// A missing Service answers 503, as it does for a rule.
	ref := backend.Ref{Namespace: c.namespace, Name: rest[:cut], Port: intstr.Parse(rest[cut+1:]), OrTargetPort: true}
	return backend.Resolve(c.services, ref, &report.Findings{}).Backend, nil
}
