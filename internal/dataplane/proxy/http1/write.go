package http1

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// AppendField appends a line. The caller knows its parts to be valid.
func AppendField(head []byte, name, value string) []byte {
	head = append(head, name...)
	head = append(head, ": "...)
	head = append(head, value...)
	return append(head, "\r\n"...)
}

// AppendFields appends a header's lines, but for those in any of the classes.
func AppendFields(head []byte, header *message.Header, without message.Class) []byte {
	fields := header.Fields()
	for i := range fields {
		if f := &fields[i]; !f.In(without) {
			head = AppendField(head, f.Name, f.Value)
		}
	}
	return head
}

// AppendLength appends Content-Length, in the spelling of name.
func AppendLength(head []byte, name string, length int64) []byte {
	head = append(head, name...)
	head = append(head, ": "...)
	head = strconv.AppendInt(head, length, 10)
	return append(head, "\r\n"...)
}

// AppendChunkedFraming appends the lines that promise chunks, and a trailer if one is announced. trailer may be nil.
func AppendChunkedFraming(head []byte, trailer *message.Trailer) []byte {
	if trailer != nil && len(trailer.Announced) > 0 {
		head = AppendField(head, "Trailer", strings.Join(trailer.Announced, ", "))
	}
	return append(head, "Transfer-Encoding: chunked\r\n"...)
}

// AppendStatusLine keeps the reason phrase of a response that still has the status that it came with.
func AppendStatusLine(head []byte, response *message.Response) []byte {
	reason := response.Reason
	if response.ReasonStatus != response.StatusCode || !message.IsValue(reason) {
		reason = http.StatusText(response.StatusCode)
	}
	head = append(head, "HTTP/1.1 "...)
	head = strconv.AppendInt(head, int64(response.StatusCode), 10)
	head = append(head, ' ')
	head = append(head, reason...)
	return append(head, "\r\n"...)
}

// chunkMargin is the room that a chunk's size takes before its data. Less is needed after it.
const chunkMargin = len("ffffff\r\n")

// FreeSpace returns the part of out's capacity into which a piece of a body can be read, to be appended without growing out.
func FreeSpace(out []byte, chunked bool) []byte {
	free := out[len(out):cap(out)]
	switch {
	case !chunked:
		return free
	case len(free) < 2*chunkMargin:
		return nil
	default:
		return free[chunkMargin : len(free)-chunkMargin]
	}
}

// AppendPiece appends a piece of a body, which may lie in [FreeSpace].
func AppendPiece(out, piece []byte, chunked bool) []byte {
	if !chunked || len(piece) == 0 {
		return append(out, piece...)
	}
	out = strconv.AppendInt(out, int64(len(piece)), 16)
	out = append(out, "\r\n"...)
	out = append(out, piece...)
	return append(out, "\r\n"...)
}

// AppendLastChunk ends a chunked body. trailer may be nil.
func AppendLastChunk(out []byte, trailer *message.Trailer) []byte {
	out = append(out, "0\r\n"...)
	out = AppendFields(out, trailer.Received(), message.Framing|message.HopByHop)
	return append(out, "\r\n"...)
}
