package configmap

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

// ownServer is a server block of http-snippet. Behind a balancer that ends TLS, one redirects the plain port.
type ownServer struct {
	// ports says of each whether it expects a PROXY header.
	ports   map[int32]bool
	filters []routing.Filter
}

func isServer(d conf.Directive) bool { return d.Name == "server" && d.Block != nil }

func (c *Config) compileServers(all []conf.Directive) error {
	for _, d := range all {
		if !isServer(d) {
			continue
		}
		server := ownServer{ports: map[int32]bool{}}
		var body []conf.Directive
		for _, inner := range d.Block {
			switch inner.Name {
			case "listen":
				if err := c.readListen(&inner, server); err != nil {
					return err
				}
			case "server_name": // A port's only server takes every name.
			default:
				body = append(body, inner)
			}
		}
		if len(server.ports) == 0 {
			return d.Errorf("has no port of its own; use an Ingress")
		}
		b := c.HTTP.Inner()
		var fault error
		snippet.Compile(b, snippet.InServer, snippet.Source{Compiler: snippet.Compiler{Beside: body}, Directives: body, OnFault: func(err error) { fault = err }})
		if fault != nil {
			return fault
		}
		server.filters = b.ServerFilters()
		c.servers = append(c.servers, server)
	}
	return nil
}

func (c *Config) readListen(d *conf.Directive, into ownServer) error {
	if len(d.Args) == 0 {
		return d.Errorf("has the wrong number of arguments")
	}
	// An address would keep the port from some clients, which the proxy's listeners cannot.
	text := d.Args[0]
	for _, everywhere := range []string{"[::]:", "0.0.0.0:", "*:"} {
		text = strings.TrimPrefix(text, everywhere)
	}
	number, err := strconv.ParseUint(text, 10, 16)
	port := int32(number) //nolint:gosec // It has 16 bits.
	switch {
	case err != nil || port == 0:
		return d.Errorf("has %q, which is not a port on every address", parse.Clip(d.Args[0]))
	case port == 80 || port == 443:
		return d.Errorf("names a port of the Ingresses; use an Ingress")
	case c.hasServerOn(port):
		return d.Errorf("names the port of another server")
	}
	for _, option := range d.Args[1:] {
		if !slices.Contains([]string{"proxy_protocol", "default_server", "reuseport"}, option) && !strings.HasPrefix(option, "backlog=") {
			return d.Errorf("has %q, which is not supported", parse.Clip(option))
		}
	}
	into.ports[port] = into.ports[port] || slices.Contains(d.Args, "proxy_protocol")
	return nil
}

func (c *Config) hasServerOn(port int32) bool {
	for _, server := range c.servers {
		if _, taken := server.ports[port]; taken {
			return true
		}
	}
	return false
}

// AddServers adds the listeners and routes of http-snippet's server blocks.
func (c *Config) AddServers(config *routing.Config) {
	field := "ConfigMap " + c.Name.String() + ", " + Field("http-snippet")
	for _, server := range c.servers {
		for _, port := range slices.Sorted(maps.Keys(server.ports)) {
			scope := routing.Scope("nginx/" + routing.Port{Number: port}.String())
			config.Listeners = append(config.Listeners, routing.Listener{Port: port, Protocol: routing.ListenHTTP, Scope: scope, Field: field, ProxyProtocol: server.ports[port]})
			config.Routes = append(config.Routes, routing.Route{
				Scope: scope, Field: field, Match: routing.Match{Path: routing.PathMatch{Type: routing.PathPrefix, Value: "/"}},
				Policy:   &routing.Policy{Dialect: routing.Nginx, KeepsRequest: true, Filters: server.filters},
				Backends: []routing.Backend{{Weight: 1, FailStatus: http.StatusNotFound}},
			})
		}
	}
}
