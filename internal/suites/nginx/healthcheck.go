package nginx

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// HealthCheckField is the Field of the route that answers health checks.
const HealthCheckField = "--health-check-path"

// healthCheckRoute answers load balancers that probe the traffic ports, as ingress-nginx's default server does.
func healthCheckRoute(path string) routing.Route {
	// Knative probes this path too, and would take 200 to mean that its route is in place.
	knativeProbe := &filterspec.If{
		Value:      routing.Template{{Variable: routing.VarHeader, Text: "K-Network-Probe"}},
		Statements: []filterspec.Statement{&filterspec.Return{Status: http.StatusNotFound}},
	}
	answer := &filterspec.Script{
		Statements: []filterspec.Statement{knativeProbe, &filterspec.Return{Status: http.StatusOK, ContentType: "text/html"}},
		Blocks:     [][]routing.Filter{nil},
	}
	return routing.Route{
		Implicit: true,
		Field:    HealthCheckField,
		Match:    routing.Match{Path: routing.PathMatch{Type: routing.PathStringPrefix, Value: path}},
		Policy:   &routing.Policy{Dialect: routing.Nginx, NoAccessLog: true, Filters: []routing.Filter{answer}},
	}
}
