package exchange

import (
	"net/http"
)

// RequestSize counts the body, and the head as HTTP/1.1 writes it. It is for [Exchange.OnDone].
func (x *Exchange) RequestSize() int64 {
	return x.Received + int64(len(x.Method)+len(x.RequestURI)+len(x.Authority)+len("  HTTP/1.1\r\nHost: \r\n")+headerSize(x.Header))
}

// ResponseSize is the same for the response, given its header.
func (x *Exchange) ResponseSize(header http.Header) int64 {
	return x.Sent + int64(len("HTTP/1.1 200 \r\n")+len(http.StatusText(x.Status))+headerSize(header))
}

func headerSize(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return size + len("\r\n")
}
