// Package http1 is the one parser and writer of HTTP/1, for clients and for backends. It does no I/O of its own but to fill a buffer.
//
// It is strict. Whatever two other readers might divide into messages in different ways, it refuses.
package http1

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Error says what is wrong with a message. It never quotes the message.
type Error struct {
	// Status is the answer to a request with this fault.
	Status int
	Text   string
}

func (e *Error) Error() string { return e.Text }

func malformed(text string) *Error { return &Error{Status: http.StatusBadRequest, Text: text} }

var (
	errField    = malformed("a header line is not a name, a colon and a value")
	errLength   = malformed("Content-Length is not one number")
	errEncoding = &Error{Status: http.StatusNotImplemented, Text: "Transfer-Encoding is not just chunked"}
	errFramings = malformed("the body is framed in two ways, or in chunks under HTTP/1.0")
	errTrailer  = malformed("Trailer announces a field that frames the message")
	errVersion  = &Error{Status: http.StatusHTTPVersionNotSupported, Text: "the version is not HTTP/1"}
)

// Unknown is the length of a body that ends with its last chunk, or with its connection.
const Unknown = -1

// Framing is what a head says of its body and its connection.
type Framing struct {
	// Length is in bytes, or Unknown.
	Length  int64
	Chunked bool
	// Close is true if no message may follow this one.
	Close bool
	// Announced are the names in Trailer, if the body is chunked.
	Announced []string
}

// cutLine takes CRLF or a bare LF for the end of a line. Any other CR stays in the line, which is then refused.
func cutLine(text string) (line, rest string) {
	end := strings.IndexByte(text, '\n')
	if end < 0 {
		return text, ""
	}
	return strings.TrimSuffix(text[:end], "\r"), text[end+1:]
}

// parseFields reads lines up to an empty one. A folded line, or a space before the colon, makes a name that is not valid.
func parseFields(text string, header *message.Header) error {
	for {
		var line string
		line, text = cutLine(text)
		if line == "" {
			return nil
		}
		colon := strings.IndexByte(line, ':')
		if colon < 0 || !header.TryAdd(line[:colon], message.TrimSpace(line[colon+1:])) {
			return errField
		}
		// nginx takes a tab for part of the value, and so would frame the message otherwise.
		if added := &header.Fields()[header.Len()-1]; added.In(message.Framing) && strings.IndexByte(line, '\t') >= 0 {
			return errField
		}
	}
}

// parseVersion reports whether text such as HTTP/1.1 is older than that.
func parseVersion(text string) (isHTTP10 bool, err error) {
	major, minor, valid := http.ParseHTTPVersion(text)
	if !valid {
		return false, errStartLine
	}
	if major != 1 {
		return false, errVersion
	}
	return minor == 0, nil
}

// parseLength takes only digits.
func parseLength(text string) (int64, error) {
	length, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errLength
	}
	return int64(length), nil
}

// parseChunked reads what a head with Transfer-Encoding says of its body.
func (f *Framing) parseChunked(header *message.Header, isHTTP10 bool) error {
	if isHTTP10 {
		return errFramings
	}
	if header.Count("Transfer-Encoding") > 1 {
		return errFramings
	}
	encoding := header.Get("Transfer-Encoding")
	// The lengths differ if a letter outside ASCII folds to one of these.
	if len(encoding) != len("chunked") || !strings.EqualFold(encoding, "chunked") {
		return errEncoding
	}
	f.Length = Unknown
	f.Chunked = true
	for name := range strings.SplitSeq(header.Joined("Trailer"), ",") {
		name = message.TrimSpace(name)
		if message.ClassOf(name)&message.Framing != 0 || strings.EqualFold(name, "Trailer") {
			return errTrailer
		}
		if message.IsToken(name) {
			f.Announced = append(f.Announced, strings.Clone(name))
		}
	}
	return nil
}

func asksToClose(header *message.Header, isHTTP10 bool) bool {
	return header.HasToken("Connection", "close") || isHTTP10 && !header.HasToken("Connection", "keep-alive")
}
