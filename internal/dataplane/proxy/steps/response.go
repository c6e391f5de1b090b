package steps

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// OfType reports whether a response has one of the media types, of which "*" is all.
func OfType(header *message.Header, types []string) bool {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return slices.Contains(types, strings.ToLower(strings.TrimSpace(name))) || slices.Contains(types, "*")
}

func ReplaceResponse(x *exchange.Exchange, response, with *message.Response) {
	_ = response.Body.Close()
	*response, x.Proxied = *with, false
}

// HasBody is false for a response whose body must stay as it is, or that has none.
func HasBody(response *message.Response) bool {
	status := response.StatusCode
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified && status != http.StatusPartialContent
}

// ChangeBody gives a response a body of unknown length.
func ChangeBody(response *message.Response, body io.Reader) {
	response.Body, response.ContentLength = struct {
		io.Reader
		io.Closer
	}{body, response.Body}, -1
	response.Header.Del("Content-Length")
	if tag := response.Header.Get("Etag"); strings.HasPrefix(tag, `"`) {
		response.Header.Set("Etag", "W/"+tag)
	}
}
