package steps

import (
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// OwnLatency is the time until a backend was asked, or else until now.
func OwnLatency(x *exchange.Exchange) time.Duration {
	if x.Forwarded.IsZero() {
		return time.Since(x.Started)
	}
	return x.Forwarded.Sub(x.Started)
}

// RouteName and serviceName are Kong's where the translation gave any.
func RouteName(x *exchange.Exchange) string {
	if x.Route == nil {
		return ""
	}
	if x.Route.Kong != nil {
		return x.Route.Kong.Name
	}
	return x.Owner.Namespace + "." + x.Owner.Name + "." + x.Route.Field
}

func ServiceName(x *exchange.Exchange) string {
	switch b := x.Backend; {
	case b == nil:
		return ""
	case b.Kong != nil:
		return b.Kong.Name
	default:
		return b.Service.Namespace + "." + b.Service.Name + "." + strconv.Itoa(int(b.Service.Port))
	}
}

// ServiceHost is the name of the service's upstream.
func ServiceHost(x *exchange.Exchange) string {
	if x.Backend != nil && x.Backend.Kong != nil && x.Backend.Kong.Upstream != "" {
		return x.Backend.Kong.Upstream
	}
	return ServiceName(x)
}
