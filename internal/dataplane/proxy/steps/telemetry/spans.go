package telemetry

import (
	"maps"
	"net/http"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/tracing"
)

// servedOutcome is that of the request as the client saw it.
func servedOutcome(x *exchange.Exchange, name string, attributes []attribute.KeyValue) tracing.Outcome {
	return tracing.Outcome{
		Name:       name,
		Start:      x.Started,
		End:        time.Now(),
		Failed:     x.Status >= http.StatusInternalServerError || x.Cause == exchange.ResponseCut,
		Peer:       netip.AddrPortFrom(x.Client, 0),
		Attributes: append(attributes, tracing.Texts("signalbox.cause", x.Cause.String(), "signalbox.step", x.Step)...),
	}
}

// callOutcome is that of asking the backend.
func callOutcome(x *exchange.Exchange, name string) tracing.Outcome {
	peer, _ := netip.ParseAddrPort(x.Endpoint) // A name leaves it unknown.
	return tracing.Outcome{Name: name, Start: x.Forwarded, End: x.Forwarded.Add(x.Waited), Peer: peer, Failed: !x.Proxied}
}

// withInstance names this process, unless the resource names another.
func withInstance(resource map[string]string) map[string]string {
	named := map[string]string{"service.instance.id": steps.ProcessID()}
	maps.Copy(named, resource)
	return named
}
