package forwarded

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// AsKong changes the forwarded headers to Kong's, for which a trusted peer's X-Real-IP names the client.
func AsKong(x *exchange.Exchange) {
	if x.RealIP.IsValid() {
		x.Client = x.RealIP
		x.ClientText = x.RealIP.String()
		correct(x, "X-Real-Ip", x.ClientText)
	}
	if !peerNamedHost(x) {
		host, _ := routing.SplitHost(x.Authority)
		correct(x, "X-Forwarded-Host", host)
	}
	if len(x.Header["X-Forwarded-Path"]) == 0 {
		path, _, _ := strings.Cut(x.RequestURI, "?")
		x.SetHeader("X-Forwarded-Path", path)
	}
	x.RequestID = exchange.NewID()
	x.SetHeader("X-Kong-Request-Id", x.RequestID)
	x.Header["Via"] = append(x.Header["Via"], via(x))
	x.OnResponse(func(response *http.Response) { addKongHeaders(x, response) })
}

func via(x *exchange.Exchange) string {
	if x.ProtoMajor == 2 {
		return "2 signalbox"
	}
	return strings.TrimPrefix(x.Proto, "HTTP/") + " signalbox"
}

// addKongHeaders tells the client the request's ID, and where its time went.
func addKongHeaders(x *exchange.Exchange, response *http.Response) {
	header := response.Header
	values := []string{x.RequestID, "", "", ""}
	header["X-Kong-Request-Id"] = values[:1:1]
	if !x.Proxied {
		values[1] = milliseconds(time.Since(x.Started))
		header["X-Kong-Response-Latency"] = values[1:2:2]
		return
	}
	values[1], values[2], values[3] = milliseconds(x.Waited), milliseconds(steps.OwnLatency(x)), "1.1 signalbox"
	if response.ProtoMajor == 2 {
		values[3] = "2 signalbox"
	}
	if earlier := header["Via"]; len(earlier) > 0 {
		values[3] = strings.Join(earlier, ", ") + ", " + values[3]
	}
	header["X-Kong-Upstream-Latency"], header["X-Kong-Proxy-Latency"], header["Via"] = values[1:2:2], values[2:3:3], values[3:]
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
