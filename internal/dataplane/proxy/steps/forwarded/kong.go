package forwarded

import (
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// AsKong changes the forwarded headers to Kong's, for which a trusted peer's X-Real-IP names the client.
func AsKong(x *exchange.Exchange) {
	if x.RealIP.IsValid() {
		x.Client = x.RealIP
		x.ClientText = x.RealIP.String()
		x.Header.Set("X-Real-Ip", x.ClientText)
	}
	if !peerNamedHost(x) {
		host, _ := routing.SplitHost(x.Authority)
		x.Header.Set("X-Forwarded-Host", host)
	}
	if !x.Header.Has("X-Forwarded-Path") {
		path, _, _ := strings.Cut(x.RequestURI, "?")
		x.Header.Set("X-Forwarded-Path", path)
	}
	x.RequestID = x.NewID()
	x.Header.Set("X-Kong-Request-Id", x.RequestID)
	x.Header.Add("Via", via(x))
	x.OnResponse(func(response *message.Response) { addKongHeaders(x, response) })
}

func via(x *exchange.Exchange) string {
	switch {
	case x.ProtoMajor == 2:
		return "2 signalbox"
	case x.Proto == "HTTP/1.1":
		return "1.1 signalbox"
	default:
		return strings.TrimPrefix(x.Proto, "HTTP/") + " signalbox"
	}
}

// addKongHeaders tells the client the request's ID, and where its time went.
func addKongHeaders(x *exchange.Exchange, response *message.Response) {
	header := response.Header
	header.Set("X-Kong-Request-Id", x.RequestID)
	if !x.Proxied {
		header.Set("X-Kong-Response-Latency", milliseconds(time.Since(x.Started)))
		return
	}
	header.Set("X-Kong-Upstream-Latency", milliseconds(x.Waited))
	header.Set("X-Kong-Proxy-Latency", milliseconds(steps.OwnLatency(x)))
	own := "1.1 signalbox"
	if response.ProtoMajor == 2 {
		own = "2 signalbox"
	}
	if header.Has("Via") {
		own = header.Joined("Via") + ", " + own
	}
	header.Set("Via", own)
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
