package upstream

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// maxWholeBody is small enough to be written before the response is read, without a deadlock.
const maxWholeBody = 32 << 10

func fitsOneWrite(r *Request) bool {
	isHeld := r.Rest == nil && r.Length == int64(len(r.Held))
	return isHeld && (r.Length == 0 || r.Length <= maxWholeBody && !r.Header.Has("Expect"))
}

func appendHead(head []byte, r *Request) []byte {
	head = append(head, r.Method...)
	head = append(head, ' ')
	head = append(head, r.Path...)
	if r.Query != "" || r.BareQuery {
		head = append(head, '?')
		head = append(head, r.Query...)
	}
	head = append(head, " HTTP/1.1\r\n"...)
	head = http1.AppendField(head, "Host", r.Host)
	r.Header.Del("Host")
	head = http1.AppendFields(head, r.Header, message.Framing)
	// Some servers refuse these methods without a length.
	expectsBody := r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch
	if r.Length < 0 {
		head = http1.AppendChunkedFraming(head, r.Trailer)
	} else if r.Length > 0 || expectsBody {
		head = http1.AppendLength(head, "Content-Length", r.Length)
	}
	return append(head, "\r\n"...)
}
