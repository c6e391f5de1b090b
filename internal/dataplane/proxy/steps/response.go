package steps

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// OfType reports whether a response has one of the media types, of which "*" is all.
func OfType(header http.Header, types []string) bool {
	name, _, _ := strings.Cut(exchange.First(header, "Content-Type"), ";")
	return slices.Contains(types, strings.ToLower(strings.TrimSpace(name))) || slices.Contains(types, "*")
}

func ReplaceResponse(x *exchange.Exchange, response, with *http.Response) {
	_ = response.Body.Close()
	*response, x.Proxied = *with, false
}

// HasBody is false for a response whose body must stay as it is, or that has none.
func HasBody(response *http.Response) bool {
	status := response.StatusCode
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified && status != http.StatusPartialContent
}

// ChangeBody gives a response a body of unknown length.
func ChangeBody(response *http.Response, body io.Reader) {
	response.Body, response.ContentLength = struct {
		io.Reader
		io.Closer
	}{body, response.Body}, -1
	delete(response.Header, "Content-Length")
	if tag := exchange.First(response.Header, "Etag"); strings.HasPrefix(tag, `"`) {
		response.Header.Set("Etag", "W/"+tag)
	}
}
