package snippet

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ownUpstream is ingress-nginx's name for whichever Service $proxy_upstream_name says.
const ownUpstream = "upstream_balancer"

// compilePass reads the block's proxy_pass.
func (c *Compiler) compilePass(b *block.Block, all []conf.Directive, path string) error {
	d := findPass(b, all)
	if d == nil {
		return nil
	}
	isGRPC := d.Name == "grpc_pass"
	target := d.Args[0]
	if isGRPC {
		target = grpcAsHTTP(target)
	}
	pass, err := c.proxyPass(b, target, path)
	if err != nil {
		return d.Errorf("%v", err)
	}
	b.Pass = pass
	b.Passes = true
	if pass != nil && isGRPC {
		pass.Backend.Protocol = routing.HTTP2
		b.Backend.Protocol = "GRPC"
	}
	return nil
}

// findPass returns nil if the block names no backend. Changing $proxy_upstream_name in an Ingress's own location names one too.
func findPass(b *block.Block, all []conf.Directive) (found *conf.Directive) {
	for i := range all {
		d := &all[i]
		if d.Name == "proxy_pass" || d.Name == "grpc_pass" {
			return d
		}
		if b.Forwards && d.Name == "set" && d.Args[0] == "$proxy_upstream_name" {
			found = &conf.Directive{Name: "set", Args: []string{"http://" + ownUpstream}, Line: d.Line}
		}
	}
	return found
}

// grpcAsHTTP writes the target of grpc_pass as that of proxy_pass.
func grpcAsHTTP(target string) string {
	if !strings.Contains(target, "://") {
		return "http://" + target
	}
	return strings.Replace(target, "grpc", "http", 1)
}

// proxyPass returns nil if the route's own backend gets the request as it is. path is the location's, if that is plain text.
func (c *Compiler) proxyPass(b *block.Block, target, path string) (*filterspec.ProxyPass, error) {
	written, err := b.Variables.Text(target)
	if err != nil {
		return nil, err
	}
	setsHost := slices.ContainsFunc(b.ProxyHeaders.Entries, func(h filterspec.HeaderTemplate) bool { return h.Name == "Host" })
	pass := &filterspec.ProxyPass{
		URL:      written,
		Backend:  routing.Backend{Weight: 1},
		Timeouts: b.Backend.Timeouts,
		KeepHost: b.Forwards || setsHost,
	}
	if hostVaries(target) {
		pass.Backend.TLS = b.Backend.AnonymousTLS("")
		return pass, nil
	}
	fixed, _, hasVariable := strings.Cut(target, "$")
	parsed, err := url.Parse(fixed)
	if err != nil || !isHTTPServer(parsed) {
		return nil, parse.BadArgument(target, errors.New("is not an http:// or https:// URL"))
	}
	if !hasVariable {
		if parsed.Path != "" && path == "" {
			return nil, errors.New("has a path, which nginx allows only in a location that is plain text")
		}
		pass.Replaces = path
	}
	switch {
	case parsed.Host != ownUpstream:
		pass.Backend.Address = addressOf(parsed)
	case b.Upstream == "" && b.OwnLocation != nil:
		if !hasVariable && parsed.Path == "" {
			return nil, nil
		}
		pass.OwnBackend = true
		return pass, nil
	default:
		pass.Backend, err = c.upstream(b.Upstream)
		if err != nil {
			return nil, err
		}
	}
	if parsed.Scheme == "https" {
		pass.Backend.TLS = b.Backend.AnonymousTLS(parsed.Hostname())
	}
	return pass, nil
}

// hostVaries is true if only a request can tell which host a target names.
func hostVaries(target string) bool {
	fixed, rest, hasVariable := strings.Cut(target, "$")
	if !hasVariable {
		return false
	}
	parsed, err := url.Parse(fixed)
	if err != nil || parsed.Host == "" {
		return true
	}
	pathFollows := parsed.Host == ownUpstream || strings.HasSuffix(rest, "uri") || strings.HasPrefix(rest, "request_uri")
	return parsed.Path == "" && !pathFollows
}

func isHTTPServer(target *url.URL) bool {
	isHTTP := target.Scheme == "http" || target.Scheme == "https"
	isHost := target.Hostname() != "" && target.Hostname() != "unix"
	return isHTTP && isHost && target.User == nil
}

func addressOf(target *url.URL) string {
	defaultPort := "80"
	if target.Scheme == "https" {
		defaultPort = "443"
	}
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), defaultPort))
}

// FixedPass reads the URL of a request that an annotation has the proxy make. Its host may hold no variable.
func FixedPass(variables *variable.Scope, target string) (*filterspec.ProxyPass, error) {
	pass, err := new(Compiler).proxyPass(&block.Block{Variables: variables}, target, "/_mirror")
	namesHost := err == nil && pass != nil && pass.Backend.Address != ""
	if !namesHost || strings.Contains(target, ownUpstream) {
		return nil, errors.New("is not an http:// or https:// URL with a fixed host")
	}
	return pass, nil
}

// upstream finds the Service that ingress-nginx calls namespace-name-port.
func (c *Compiler) upstream(name string) (routing.Backend, error) {
	rest, ours := strings.CutPrefix(name, c.Namespace+"-")
	cut := strings.LastIndexByte(rest, '-')
	if !ours || c.Namespace == "" || cut < 0 || strings.Contains(name, "$") {
		return routing.Backend{}, errors.New("needs $proxy_upstream_name set to NAMESPACE-SERVICE-PORT, for a Service of this namespace")
	}
	// A missing Service answers 503, as it does for a rule.
	ref := backend.Ref{Namespace: c.Namespace, Name: rest[:cut], Port: intstr.Parse(rest[cut+1:]), OrTargetPort: true}
	return backend.Resolve(c.Services, ref, &report.Findings{}).Backend, nil
}
