package flow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// JSONType is the Content-Type of Kong's own answers.
const JSONType = "application/json; charset=utf-8"

// Answer builds a response of the proxy's own. contentType may be empty.
func Answer(status int, contentType string, body []byte) *http.Response {
	response := &http.Response{StatusCode: status, Header: http.Header{}}
	if contentType != "" {
		response.Header.Set("Content-Type", contentType)
	}
	SetBody(response, body)
	return response
}

// SetBody replaces a response's body, and closes the old one.
func SetBody(response *http.Response, body []byte) {
	if response.Body != nil {
		_ = response.Body.Close()
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if response.StatusCode != http.StatusNoContent && response.StatusCode != http.StatusNotModified {
		response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
}

// JSON answers with a JSON document.
func JSON(status int, document any) *http.Response {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return Answer(http.StatusInternalServerError, "", nil)
	}
	return Answer(status, JSONType, bytes.TrimSuffix(body.Bytes(), []byte("\n")))
}

// Redirect answers with a Location.
func Redirect(status int, location string) *http.Response {
	response := Answer(status, "", nil)
	response.Header.Set("Location", location)
	return response
}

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

// Fail answers with an error in the route's dialect. It tells the client no cause.
func (f *Flow) Fail(status int) *http.Response {
	if f.Dialect == routing.Kong {
		if f.NoEndpoints && status == http.StatusServiceUnavailable {
			return f.KongError(status, "failure to get a peer from the ring-balancer")
		}
		return f.KongError(status, cmp.Or(kongMessages[status], http.StatusText(status)))
	}
	title := strconv.Itoa(status) + " " + http.StatusText(status)
	if f.Dialect == routing.Nginx {
		return Answer(status, "text/html", fmt.Appendf(nil, "<html><head><title>%s</title></head><body><h1>%[1]s</h1></body></html>\n", title))
	}
	return Answer(status, "text/plain; charset=utf-8", []byte(title+"\n"))
}

// KongError answers as Kong does, in JSON unless the client prefers text, HTML or XML.
func (f *Flow) KongError(status int, message string) *http.Response {
	if f.RequestID == "" {
		f.RequestID = NewID()
	}
	text, id := html.EscapeString(message), html.EscapeString(f.RequestID)
	switch preferredType(First(f.Header, "Accept")) {
	case "text/plain":
		return Answer(status, "text/plain; charset=utf-8", fmt.Appendf(nil, "%s\nrequest_id: %s\n", message, f.RequestID))
	case "text/html":
		return Answer(status, "text/html; charset=utf-8",
			fmt.Appendf(nil, "<!doctype html>\n<html><head><title>Error</title></head><body><h1>Error</h1><p>%s.</p><p>request_id: %s</p></body></html>\n", text, id))
	case "application/xml":
		return Answer(status, "application/xml; charset=utf-8",
			fmt.Appendf(nil, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<error><message>%s</message><requestid>%s</requestid></error>\n", text, id))
	default:
		return JSON(status, map[string]string{"message": message, "request_id": f.RequestID})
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
		switch name = strings.TrimSpace(name); name {
		case "application/json", "text/plain", "text/html", "application/xml", "*/*":
			if quality > highest {
				best, highest = name, quality
			}
		}
	}
	return best
}

// Origin joins the start of a URL, leaving out the scheme's own port.
func Origin(scheme, host, port string) string {
	if port == "" || scheme == "http" && port == "80" || scheme == "https" && port == "443" {
		return scheme + "://" + host
	}
	return scheme + "://" + host + ":" + port
}
