package answer

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

var kongMessages = map[int]string{
	http.StatusBadRequest:            "Bad request",
	http.StatusNotFound:              "no Route matched with those values",
	http.StatusRequestEntityTooLarge: "Payload too large",
	http.StatusUpgradeRequired:       "Please use HTTPS protocol",
	http.StatusInternalServerError:   "An unexpected error occurred",
	http.StatusBadGateway:            "An invalid response was received from the upstream server",
	http.StatusServiceUnavailable:    "Service unavailable",
	http.StatusGatewayTimeout:        "The upstream server is timing out",
}

// nginxTitles are those that differ from the standard's. Monitors often look for them.
var nginxTitles = map[int]string{
	http.StatusUnauthorized:       "401 Authorization Required",
	http.StatusMethodNotAllowed:   "405 Not Allowed",
	http.StatusServiceUnavailable: "503 Service Temporarily Unavailable",
	http.StatusGatewayTimeout:     "504 Gateway Time-out",
}

// The styles of Signalbox itself, of nginx and of Kong.
var (
	PlainStyle = &exchange.Style{ErrorPage: plainPage, Server: serverName}
	NginxStyle = &exchange.Style{ErrorPage: nginxPage}
	KongStyle  = &exchange.Style{ErrorPage: kongPage, Server: serverName}
)

// Error answers with an error in the route's style. It tells the client no cause.
func Error(x *exchange.Exchange, status int) *message.Response {
	return styleOf(x).ErrorPage(x, status)
}

// Fail is Error for one whose cause is known.
func Fail(x *exchange.Exchange, status int, cause exchange.Cause) *message.Response {
	x.NoteCause(cause)
	return Error(x, status)
}

// styleOf also serves a stream, which has no style.
func styleOf(x *exchange.Exchange) *exchange.Style { return cmp.Or(x.Style, PlainStyle) }

func standardTitle(status int) string { return strconv.Itoa(status) + " " + http.StatusText(status) }

func plainPage(_ *exchange.Exchange, status int) *message.Response {
	return New(status, "text/plain; charset=utf-8", []byte(standardTitle(status)+"\n"))
}

func nginxPage(_ *exchange.Exchange, status int) *message.Response {
	title := cmp.Or(nginxTitles[status], standardTitle(status))
	return New(status, "text/html", fmt.Appendf(nil, "<html><head><title>%s</title></head><body><h1>%[1]s</h1></body></html>\n", title))
}

func kongPage(x *exchange.Exchange, status int) *message.Response {
	if x.NoEndpoints && status == http.StatusServiceUnavailable {
		return Message(x, status, "failure to get a peer from the ring-balancer")
	}
	return Message(x, status, cmp.Or(kongMessages[status], http.StatusText(status)))
}

// Message answers with an error and its reason, as Kong does: in JSON unless the client prefers text, HTML or XML.
func Message(x *exchange.Exchange, status int, reason string) *message.Response {
	if x.RequestID == "" {
		x.RequestID = x.NewID()
	}
	text, id := html.EscapeString(reason), html.EscapeString(x.RequestID)
	switch preferredType(x.Header.Get("Accept")) {
	case "text/plain":
		return New(status, "text/plain; charset=utf-8", fmt.Appendf(nil, "%s\nrequest_id: %s\n", reason, x.RequestID))
	case "text/html":
		return New(status, "text/html; charset=utf-8",
			fmt.Appendf(nil, "<!doctype html>\n<html><head><title>Error</title></head><body><h1>Error</h1><p>%s.</p><p>request_id: %s</p></body></html>\n", text, id))
	case "application/xml":
		return New(status, "application/xml; charset=utf-8",
			fmt.Appendf(nil, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<error><message>%s</message><requestid>%s</requestid></error>\n", text, id))
	default:
		return JSON(status, map[string]string{"message": reason, "request_id": x.RequestID})
	}
}

func preferredType(accept string) (best string) {
	highest := 0.0
	for entry := range strings.SplitSeq(strings.ToLower(accept), ",") {
		name, parameters, _ := strings.Cut(entry, ";")
		quality := 1.0
		if _, value, ok := strings.Cut(parameters, "q="); ok {
			quality, _ = strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
		name = strings.TrimSpace(name)
		switch name {
		case "application/json", "text/plain", "text/html", "application/xml", "*/*":
			if quality > highest {
				best, highest = name, quality
			}
		}
	}
	return best
}

// BodyError answers a request whose body could not be read, or that a budget has no room for.
func BodyError(x *exchange.Exchange, err error) *message.Response {
	x.NoteCause(exchange.CauseOfBodyError(err))
	if errors.Is(err, exchange.ErrNoRoom) || errors.Is(err, exchange.ErrNoTurn) {
		return Error(x, http.StatusServiceUnavailable)
	}
	return Error(x, cmp.Or(exchange.BodyStatus(err), http.StatusInternalServerError))
}

// Misdirected has the client try again on a new connection.
func Misdirected(x *exchange.Exchange) *message.Response {
	x.Close = x.ProtoMajor == 1
	return Fail(x, http.StatusMisdirectedRequest, exchange.MisdirectedRequest)
}
