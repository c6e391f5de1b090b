package http1

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// ResponseHead is a response's first line, and what its fields say of the message.
type ResponseHead struct {
	Status int
	Reason string
	// ContentLength is what the field says, or Unknown. Unlike Length, it also describes a body that is not sent.
	ContentLength int64
	Framing
}

// Parse takes a head from [Reader.NextHead] and its request's method, and adds its fields to the header. They share the text's memory.
func (r *ResponseHead) Parse(text, method string, header *message.Header) error {
	line, fields := cutLine(text)
	isHTTP10, err := r.parseLine(line)
	if err != nil {
		return err
	}
	if err := parseFields(fields, header); err != nil {
		return err
	}
	r.Close = asksToClose(header, isHTTP10)
	if err := r.parseFraming(header, isHTTP10); err != nil {
		return err
	}
	r.ContentLength = r.Length
	if !StatusHasBody(r.Status) {
		r.ContentLength = 0
	}
	if method == http.MethodHead || !StatusHasBody(r.Status) {
		r.Framing = Framing{Close: r.Close}
	}
	endsWithConnection := r.Length == Unknown && !r.Chunked
	r.Close = r.Close || endsWithConnection
	return nil
}

// StatusHasBody is false of the responses that end with their head, whatever that says.
func StatusHasBody(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

func (r *ResponseHead) parseLine(line string) (isHTTP10 bool, err error) {
	proto, rest, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	status, err := strconv.ParseUint(code, 10, 16)
	if err != nil || len(code) != 3 || status < http.StatusContinue {
		return false, errStartLine
	}
	r.Status, r.Reason = int(status), reason
	return parseVersion(proto)
}

func (r *ResponseHead) parseFraming(header *message.Header, isHTTP10 bool) (err error) {
	r.Length = Unknown
	first := header.Get("Content-Length")
	count := 0
	for value := range header.Each("Content-Length") {
		r.Length, err = parseLength(value)
		if err != nil || value != first {
			return errLength
		}
		count++
	}
	if count > 1 {
		header.Set("Content-Length", first)
	}
	if !header.Has("Transfer-Encoding") {
		return nil
	}
	if count > 0 {
		// The chunks count. The backend may think otherwise, so nothing more is read from it.
		header.Del("Content-Length")
		r.Close = true
	}
	return r.parseChunked(header, isHTTP10)
}
