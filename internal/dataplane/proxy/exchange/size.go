package exchange

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// RequestSize counts the body, and the head as HTTP/1.1 writes it. It is for [Exchange.OnDone].
func (x *Exchange) RequestSize() int64 {
	const punctuation = len("  HTTP/1.1\r\nHost: \r\n\r\n")
	return x.Received + int64(len(x.Method)+len(x.RequestURI)+len(x.Authority)+punctuation+x.Header.Size())
}

// ResponseSize is the same for the response, given its header.
func (x *Exchange) ResponseSize(header *message.Header) int64 {
	const punctuation = len("HTTP/1.1 200 \r\n\r\n")
	return x.Sent + int64(punctuation+len(http.StatusText(x.Status))+header.Size())
}

// SentHeader is the response's header, or nil if there is no response.
func (x *Exchange) SentHeader() *message.Header {
	if x.Response == nil {
		return nil
	}
	return x.Response.Header
}
