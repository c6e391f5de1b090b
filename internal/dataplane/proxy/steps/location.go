package steps

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var ErrClientChoosesHost = errors.New("the URL's host comes from the request, so a client could name its own server; write the host out, or give the rule one")

func ClientChoosesHost(template routing.Template, route *routing.Route) bool {
	var start string
	for _, part := range template {
		if _, rest, _ := strings.Cut(start, "//"); strings.ContainsAny(rest, "/?") {
			break
		}
		switch {
		case part.Variable == routing.Literal:
			start += part.Text
		case part.Variable == routing.VarRequestURI || part.Variable == routing.VarPath:
			start += "/"
		case part.Variable == routing.VarHost || part.Variable == routing.VarHeader && strings.EqualFold(part.Text, "Host"):
			if route == nil || route.Host == "" {
				return true
			}
		case part.Custom != nil && part.Custom.Fixed:
		case !slices.Contains(notFromClient, part.Variable):
			return true
		}
	}
	return false
}

var notFromClient = []routing.Variable{
	routing.VarScheme, routing.VarConnectionScheme, routing.VarServerPort, routing.VarListenerPort,
	routing.VarNamespace, routing.VarObjectName, routing.VarServiceName, routing.VarServicePort,
}

func LocationOf(x *exchange.Exchange, target routing.Template, makeAbsolute bool) string {
	location := target.ExpandURL(&x.Values)
	// A path from the client must not turn a local redirect into one to another host.
	if strings.HasPrefix(location, "//") && !strings.HasPrefix(target[0].Text, "//") {
		location = "/" + strings.TrimLeft(location, "/")
	}
	if makeAbsolute {
		return AbsoluteURL(x, location)
	}
	return location
}

// AbsoluteURL completes a path as nginx does: with no port, and with no regard for the ConfigMap's forwarded headers.
func AbsoluteURL(x *exchange.Exchange, location string) string {
	switch {
	case !strings.HasPrefix(location, "/"):
		return location
	case !x.PlainText || x.Secure() && x.Conn.Trusted:
		return "https://" + x.Host + location
	default:
		return "http://" + x.Host + location
	}
}

// WithQuery adds to a URL's query, ahead of any fragment.
func WithQuery(location, query string) string {
	if query == "" {
		return location
	}
	base, _, _ := strings.Cut(location, "#")
	joint := "?"
	if strings.Contains(base, "?") {
		joint = "&"
	}
	return base + joint + query + location[len(base):]
}

func IsRedirect(status int) bool {
	return status >= http.StatusMovedPermanently && status <= http.StatusSeeOther || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}
