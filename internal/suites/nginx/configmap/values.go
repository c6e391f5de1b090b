package configmap

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

type hstsSettings struct {
	on, subdomains, preload bool
	maxAge                  int
	filter                  routing.Filter
}

func (h *hstsSettings) header() routing.Filter {
	value := "max-age=" + strconv.Itoa(h.maxAge)
	if h.subdomains {
		value += "; includeSubDomains"
	}
	if h.preload {
		value += "; preload"
	}
	return &filterspec.ResponseHeaders{OnlyHTTPS: true, HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "Strict-Transport-Security", Value: value}}}}
}

// named reads the ConfigMap that a key names.
func (c *Config) named(text string) (iter.Seq2[string, string], error) {
	name, err := parse.NamespacedName(text, c.Name.Namespace)
	if err != nil {
		return nil, err
	}
	object, err := c.configMaps.Get(name.Namespace, name.Name)
	if err != nil {
		return nil, fmt.Errorf("names a ConfigMap that is absent or unreadable (%w)", err)
	}
	for _, value := range object.Data {
		c.ReadsRequest = c.ReadsRequest || strings.Contains(value, "$http_") || strings.Contains(value, "${http_")
	}
	return Entries(object.Data), nil
}

func (c *Config) addProxyHeader(name, text string) error {
	if _, err := snippet.ReadHeader(&c.HTTP, name, text); err != nil {
		return fmt.Errorf("names a ConfigMap that %w", err)
	}
	c.proxyHeaders = append(c.proxyHeaders, conf.Directive{Name: "proxy_set_header", Args: []string{name, text}})
	return nil
}

func addOriginalURI(c *Config, text string) error {
	on, err := parse.Boolean(text)
	if !on {
		return err
	}
	return c.addProxyHeader("X-Original-URI", "$request_uri")
}

func proxySetHeaders(c *Config, text string) error {
	entries, err := c.named(text)
	if err != nil {
		return err
	}
	for name, value := range entries {
		err = cmp.Or(err, c.addProxyHeader(name, value))
	}
	return err
}

func addHeaders(c *Config, text string) error {
	entries, err := c.named(text)
	if err != nil {
		return err
	}
	for name, value := range entries {
		if fault := snippet.ApplyOne(&c.HTTP, "more_set_headers", name+": "+value); fault != nil {
			err = fmt.Errorf("names a ConfigMap that %w", fault)
		}
	}
	return err
}

func blockBy(header string) func(*Config, string) error {
	return func(c *Config, text string) error {
		blocked := &routing.CustomVariable{Source: routing.Template{{Variable: routing.VarHeader, Text: header}}}
		patterns, err := parse.Lines(text)
		for _, written := range patterns {
			// ingress-nginx pastes each into its configuration, so quotes count.
			if unquoted := parse.Words(written); len(unquoted) == 1 {
				written = unquoted[0]
			}
			err = cmp.Or(err, variable.AddCase(blocked, written, routing.Text("1")))
		}
		refuse := &filterspec.If{
			Value:      routing.Template{{Variable: routing.VarCustom, Custom: blocked}},
			Statements: []filterspec.Statement{&filterspec.Return{Status: http.StatusForbidden}},
		}
		c.Blocked = append(c.Blocked, &filterspec.Script{OfServer: true, Blocks: [][]routing.Filter{nil}, Statements: []filterspec.Statement{refuse}})
		return err
	}
}

var compressible = strings.Fields(`application/atom+xml application/javascript application/x-javascript application/json application/rss+xml
	application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml
	font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component`)

// compress fills in ingress-nginx's defaults, where the encoding's own keys are absent.
func (c *Config) compress(e *block.Encoding, text, name string, level int, minLength int64) (err error) {
	e.On, err = parse.Boolean(text)
	e.Level, e.MinLength = cmp.Or(e.Level, level), cmp.Or(e.MinLength, minLength)
	if c.Data[name+"-types"] == "" {
		e.Types = compressible
	}
	return err
}

func logFormat(c *Config, text string) error {
	// A log with a gap is better than none.
	known := c.Defaults.Variables.ReplaceUnknown(text, "-")
	c.Server.AccessLog.Format, _ = c.Defaults.Variables.Text(strings.NewReplacer("\n", " ", `\"`, `"`).Replace(known)) // Every variable is known.
	c.ReadsRequest = c.ReadsRequest || strings.Contains(text, "http_x_")
	return nil
}

func logEscape(escape routing.LogEscape) func(*Config, string) error {
	return func(c *Config, text string) error {
		on, err := parse.Boolean(text)
		if on {
			c.Server.AccessLog.Escape = escape
		}
		return err
	}
}

func disableLogs(c *Config, text string) error {
	return cmp.Or(disableRequestLog(c, text), disableStreamLog(c, text))
}

func disableRequestLog(c *Config, text string) error {
	off, err := parse.Boolean(text)
	if off {
		c.Server.AccessLog.Off = true
	}
	return err
}

func disableStreamLog(c *Config, text string) error {
	off, err := parse.Boolean(text)
	if off {
		c.Server.AccessLog.StreamsOff = true
	}
	return err
}

func httpSnippet(c *Config, text string) error {
	all, err := snippet.Directives(text)
	if err != nil {
		return err
	}
	// A snippet's own settings for the client's address and headers start from the ConfigMap's.
	if slices.ContainsFunc(all, changesForwarding) {
		c.finish()
	}
	c.ReadsRequest = true
	if err := c.compileHTTP(all); err != nil {
		return snippet.Error{Cause: err}
	}
	return nil
}

func changesForwarding(d conf.Directive) bool {
	return slices.Contains([]string{"set_real_ip_from", "real_ip_header", "underscores_in_headers", "ignore_invalid_headers"}, d.Name)
}

func (c *Config) compileHTTP(all []conf.Directive) error {
	outsideServers := slices.DeleteFunc(slices.Clone(all), isServer)
	if err := snippet.Configure(&c.HTTP, outsideServers, snippet.InHTTP); err != nil {
		return err
	}
	if err := c.Defaults.Variables.CompileMaps(all); err != nil {
		return err
	}
	return c.compileServers(all)
}
