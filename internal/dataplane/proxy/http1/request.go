package http1

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/message"
)

var (
	errStartLine = malformed("the first line is malformed")
	errHost      = malformed("the request does not have one valid Host")
)

// RequestHead is a request's first line, and what its fields say of the message.
type RequestHead struct {
	Method, Target, Proto string
	IsHTTP10              bool
	// Host is that of a target in absolute form, or else the field's.
	Host string
	Framing
}

// Parse takes a head from [Reader.NextHead], and adds its fields to the header. They share the text's memory.
func (r *RequestHead) Parse(text string, header *message.Header) error {
	line, fields := cutLine(text)
	if err := r.parseLine(line); err != nil {
		return err
	}
	if err := parseFields(fields, header); err != nil {
		return err
	}
	if err := r.parseHost(header); err != nil {
		return err
	}
	r.Close = asksToClose(header, r.IsHTTP10)
	return r.parseFraming(header)
}

func (r *RequestHead) parseLine(line string) (err error) {
	method, rest, _ := strings.Cut(line, " ")
	target, proto, _ := strings.Cut(rest, " ")
	if !message.IsToken(method) || !IsTarget(target) {
		return errStartLine
	}
	r.Method, r.Target, r.Proto = method, target, proto
	r.IsHTTP10, err = parseVersion(proto)
	return err
}

// IsTarget reports whether text can stand between a method and a version.
func IsTarget(text string) bool {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] == 0x7f {
			return false
		}
	}
	return text != ""
}

func (r *RequestHead) parseHost(header *message.Header) error {
	count := header.Count("Host")
	r.Host = header.Get("Host")
	if count > 1 || count == 0 && !r.IsHTTP10 || !httpguts.ValidHostHeader(r.Host) {
		return errHost
	}
	if r.Target[0] == '/' || r.Target == "*" || r.Method == http.MethodConnect {
		return nil
	}
	absolute, err := url.ParseRequestURI(r.Target)
	if err != nil || absolute.Host == "" || absolute.User != nil || !httpguts.ValidHostHeader(absolute.Host) {
		return errStartLine
	}
	r.Host = absolute.Host
	return nil
}

func (r *RequestHead) parseFraming(header *message.Header) (err error) {
	if !header.HasClass(message.Framing) {
		return nil
	}
	if !header.Has("Transfer-Encoding") {
		r.Length, err = parseLength(header.Joined("Content-Length"))
		return err
	}
	if header.Has("Content-Length") {
		return errFramings
	}
	return r.parseChunked(header, r.IsHTTP10)
}

// CannotBeRequest reports whether the start of a head already shows another protocol, in which no empty line may ever come.
func CannotBeRequest(received []byte) bool {
	line, _, whole := bytes.Cut(received, []byte("\n"))
	if !whole {
		return len(line) > 0 && !message.IsToken(string(line[:1]))
	}
	var head RequestHead
	return errors.Is(head.parseLine(strings.TrimSuffix(string(line), "\r")), errStartLine)
}
