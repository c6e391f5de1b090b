package nginx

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
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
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
func (c *cluster) named(text string) (iter.Seq2[string, string], error) {
	name, err := objectName(&settings{namespace: c.name.Namespace}, text)
	if err != nil {
		return nil, err
	}
	object, err := c.configMaps.Get(name.Namespace, name.Name)
	if err != nil {
		return nil, fmt.Errorf("names a ConfigMap that is absent or unreadable (%w)", err)
	}
	for _, value := range object.Data {
		c.readsRequest = c.readsRequest || strings.Contains(value, "$http_") || strings.Contains(value, "${http_")
	}
	return sortedEntries(object.Data), nil
}

func (c *cluster) addProxyHeader(name, text string) error {
	if _, err := c.http.header(name, text); err != nil {
		return fmt.Errorf("names a ConfigMap that %w", err)
	}
	c.proxyHeaders = append(c.proxyHeaders, conf.Directive{Name: "proxy_set_header", Args: []string{name, text}})
	return nil
}

func addOriginalURI(c *cluster, text string) error {
	if on, err := boolean(text); !on {
		return err
	}
	return c.addProxyHeader("X-Original-URI", "$request_uri")
}

func proxySetHeaders(c *cluster, text string) error {
	entries, err := c.named(text)
	if err != nil {
		return err
	}
	for name, value := range entries {
		err = cmp.Or(err, c.addProxyHeader(name, value))
	}
	return err
}

func addHeaders(c *cluster, text string) error {
	entries, err := c.named(text)
	if err != nil {
		return err
	}
	for name, value := range entries {
		if fault := directives["more_set_headers"].apply(&c.http, []string{name + ": " + value}); fault != nil {
			err = fmt.Errorf("names a ConfigMap that %w", fault)
		}
	}
	return err
}

func blockBy(header string) func(*cluster, string) error {
	return func(c *cluster, text string) error {
		blocked := &routing.CustomVariable{Source: routing.Template{{Variable: routing.VarHeader, Text: header}}}
		patterns, err := texts(text)
		for _, written := range patterns {
			// ingress-nginx pastes each into its configuration, so quotes count.
			if unquoted := words(written); len(unquoted) == 1 {
				written = unquoted[0]
			}
			err = cmp.Or(err, addCase(blocked, written, routing.Text("1")))
		}
		c.blocked = append(c.blocked, &filterspec.Script{OfServer: true, Blocks: [][]routing.Filter{nil}, Statements: []filterspec.Statement{&filterspec.If{
			Value: routing.Template{{Variable: routing.VarCustom, Custom: blocked}}, Statements: []filterspec.Statement{&filterspec.Return{Status: http.StatusForbidden}},
		}}})
		return err
	}
}

var compressible = strings.Fields(`application/atom+xml application/javascript application/x-javascript application/json application/rss+xml
	application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml
	font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component`)

// compress fills in ingress-nginx's defaults, where the encoding's own keys are absent.
func (c *cluster) compress(e *encodingSettings, text, name string, level int, minLength int64) (err error) {
	e.on, err = boolean(text)
	e.level, e.minLength = cmp.Or(e.level, level), cmp.Or(e.minLength, minLength)
	if c.data[name+"-types"] == "" {
		e.types = compressible
	}
	return err
}

func logFormat(c *cluster, text string) error {
	// A log with a gap is better than none.
	known := variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		if _, err := c.defaults.text(variable); err != nil {
			return "-"
		}
		return variable
	})
	c.server.AccessLog.Format, _ = c.defaults.text(strings.NewReplacer("\n", " ", `\"`, `"`).Replace(known)) // Every variable is known.
	c.readsRequest = c.readsRequest || strings.Contains(text, "http_x_")
	return nil
}

func logEscape(escape routing.LogEscape) func(*cluster, string) error {
	return func(c *cluster, text string) error {
		on, err := boolean(text)
		if on {
			c.server.AccessLog.Escape = escape
		}
		return err
	}
}

func disableLog(requests, streams bool) func(*cluster, string) error {
	return func(c *cluster, text string) error {
		off, err := boolean(text)
		if log := &c.server.AccessLog; off {
			log.Off, log.StreamsOff = log.Off || requests, log.StreamsOff || streams
		}
		return err
	}
}

func httpSnippet(c *cluster, text string) error {
	all, err := snippet(text)
	if err != nil {
		return err
	}
	// A snippet's own settings for the client's address start from the ConfigMap's.
	if slices.ContainsFunc(all, func(d conf.Directive) bool { return d.Name == "set_real_ip_from" || d.Name == "real_ip_header" }) {
		c.finish()
	}
	if err = c.http.configure(slices.DeleteFunc(slices.Clone(all), isServer), inHTTP); err == nil {
		err = c.defaults.compileMaps(all)
	}
	if err == nil {
		err = c.compileServers(all)
	}
	if c.readsRequest = true; err != nil {
		return snippetError{err}
	}
	return nil
}

func (b *block) ownForwarding() *routing.Forwarding {
	b.forwarding = new(*cmp.Or(b.forwarding, &routing.Forwarding{}))
	b.forwarding.Header = cmp.Or(b.forwarding.Header, "X-Real-Ip")
	return b.forwarding
}

var (
	_ = declare("set_real_ip_from", anyLevel, 1, 1, func(b *block, args []string) error {
		prefix, err := addressRange(args[0])
		if err != nil {
			return badArgument(args[0], err)
		}
		f := b.ownForwarding()
		f.RealIP, f.From = true, append(slices.Clip(f.From), prefix)
		return nil
	})
	_ = value("real_ip_header", anyLevel, headerName, func(b *block) *string { return &b.ownForwarding().Header })
)
