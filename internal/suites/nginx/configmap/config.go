package configmap

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// acmePath stays reachable over HTTP and without a password, or no certificate could be issued.
const acmePath = "/.well-known/acme-challenge"

// Config is the controller's ConfigMap, parsed. Nothing changes it afterwards.
type Config struct {
	Name   types.NamespacedName
	Exists bool
	Data   map[string]string
	// Findings are about the ConfigMap's keys. A Refusal closes every route of the class.
	Findings report.Findings

	// Defaults are those of annotations, and Auth holds the global-auth keys.
	Defaults, Auth annotation.Settings
	HTTP           block.Block
	// Blocked turn requests away before anything else.
	Blocked                        []routing.Filter
	ServerSnippet, LocationSnippet []conf.Directive
	ReadsRequest                   bool
	servers                        []ownServer

	Firewall       firewall.Settings
	hsts           hstsSettings
	proxyHeaders   []conf.Directive
	RedirectCode   int
	NoAuth, NoTLS  []string
	RetryUnsafe    bool
	OwnBackendTLS  bool
	allowSnippets  bool
	forbiddenWords []string
	TooRisky       []annotation.Risky
	AllowedHeaders []string
	forwarding     routing.Forwarding
	Server         routing.Server
	Collector      Collector
	// configMaps reads those that keys name.
	configMaps Getter
	// known and effective count the keys that are ingress-nginx's, and those of them that change something.
	known, effective int
	restricts        bool
}

// Getter finds the ConfigMaps that keys name.
type Getter interface {
	Get(namespace, name string) (*corev1.ConfigMap, error)
}

func newConfig(dialect routing.Dialect) *Config {
	c := &Config{
		Defaults:      annotation.Defaults(dialect),
		Auth:          annotation.Defaults(dialect),
		RedirectCode:  http.StatusPermanentRedirect,
		NoAuth:        []string{acmePath},
		NoTLS:         []string{acmePath},
		allowSnippets: true,
		hsts:          hstsSettings{on: dialect == routing.Nginx, maxAge: 31536000, subdomains: true},
	}
	// These are nginx's own defaults, which hold in a snippet's locations.
	c.HTTP = block.Block{
		Variables:    &c.Defaults.Variables,
		InNginxClass: dialect == routing.Nginx,
		Backend:      block.Backend{BodyLimit: 1 << 20, Buffer: true},
		Cache:        block.Cache{Buffering: true},
		Limits:       block.Limits{RateStatus: http.StatusServiceUnavailable, ConnectionsStatus: http.StatusServiceUnavailable},
	}
	return c
}

// Absent gives what holds where there is no ConfigMap, or the class follows none.
func Absent(dialect routing.Dialect) *Config {
	if dialect == routing.Nginx {
		return emptyForNginx()
	}
	return emptyForOthers()
}

var (
	emptyForNginx  = sync.OnceValue(func() *Config { return emptyConfig(routing.Nginx) })
	emptyForOthers = sync.OnceValue(func() *Config { return emptyConfig(routing.Standard) })
)

func emptyConfig(dialect routing.Dialect) *Config {
	c := newConfig(dialect)
	c.finish()
	return c
}

// Unknown stands for a ConfigMap whose guards cannot be known. The refusal closes every route of the class.
func Unknown(refusal report.Finding) *Config {
	c := emptyConfig(routing.Nginx)
	c.Findings.Add(refusal)
	return c
}

// finish draws the conclusions that rest on several keys.
func (c *Config) finish() {
	if c.hsts.on {
		c.hsts.filter = c.hsts.header()
	}
	if c.Firewall.Enabled {
		c.HTTP.Add(block.PhaseFirewall, &filterspec.ModSecurity{Rules: c.Firewall.Source(firewall.Rules{}).Check().Set})
	}
	f := &c.forwarding
	if f.Trust || f.RealIP {
		f.RealIP, f.Header = true, cmp.Or(f.Header, "X-Forwarded-For")
		if f.From == nil {
			f.From = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
		}
	}
	f.Append = f.Append && f.Trust
	if c.Server.ProxyProtocol {
		c.Server.ProxyProtocolFrom = f.From
		f.RealIP = f.Trust
	}
	if c.Exists && c.HTTP.Forwarding == nil {
		c.HTTP.Forwarding = f
	}
	c.Server.Forwarding = f
	c.Server.TLS = c.HTTP.ServerTLS.Settings()
	if c.Server.TLS != nil {
		c.HTTP.ServerTLS = block.ServerTLS{}
	}
	c.ReadsRequest = c.ReadsRequest || c.HasSnippets() || len(c.Defaults.Variables.Declared) > 0
}

func (c *Config) HasSnippets() bool {
	return len(c.ServerSnippet)+len(c.LocationSnippet)+len(c.Auth.Snippets.Auth) > 0
}

// RestrictsClients is true if the ConfigMap says who may call every route. Its lists of user agents and referers do not, since a client chooses those.
func (c *Config) RestrictsClients() bool {
	hasAddressLists := len(c.Defaults.Access.OlderAllow)+len(c.Defaults.Access.Deny) > 0
	hasGlobalAuth := c.Auth.Access.External.URL != nil
	return hasAddressLists || hasGlobalAuth || c.HTTP.Guarded()
}

// MayRefuseRequests is also true of a firewall, a snippet, and a guard that cannot be carried out.
func (c *Config) MayRefuseRequests() bool {
	return c.RestrictsClients() || len(c.Blocked) > 0 || c.Firewall.Enabled || c.HasSnippets() || c.Findings.Refused()
}

// Forbids is true of a snippet where none is allowed, and of a value with a forbidden word.
func (c *Config) Forbids(name, value string) bool {
	known := annotation.Lookup(name)
	if known != nil && known.Snippet && !c.allowSnippets {
		return true
	}
	return slices.ContainsFunc(c.forbiddenWords, func(word string) bool { return strings.Contains(value, word) })
}

// ConfigureLocation adds what the ConfigMap says of every location of an Ingress.
func (c *Config) ConfigureLocation(b *block.Block) {
	if c.hsts.on {
		b.Filters[block.PhaseResponse] = slices.Concat([]routing.Filter{c.hsts.filter}, b.Filters[block.PhaseResponse])
	}
	_ = snippet.Configure(b, c.proxyHeaders, snippet.InLocation) // They were checked when the key was read.
}
