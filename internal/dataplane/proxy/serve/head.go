package serve

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// http2Preface is the part of HTTP/2's preface that parses as a request.
const http2Preface = "PRI * HTTP/2.0\r\n\r\n"

var (
	errLongHead   = errors.New("the request's head is too large")
	errNoHeadRoom = errors.New("the client has too many large heads open")
)

// headRecord keeps the bytes that the parser is given for a request's head, and bounds their size and time.
type headRecord struct {
	open     bool
	raw      []byte
	limit    int
	deadline time.Time
	// lines counts those in raw, and memory is what has been taken for them.
	lines  int
	memory budget.Account
	// err stays, since bufio passes off what came before an error as a whole line.
	err error
}

// readMore is not called for a head that arrives in one piece, which so needs no deadline.
func (h *headRecord) readMore(from net.Conn, p []byte) (n int, err error) {
	if h.err == nil {
		h.err = h.makeRoom()
	}
	if h.err != nil {
		return 0, h.err
	}
	_ = from.SetReadDeadline(h.deadline)
	if n, err = from.Read(p); n == 0 {
		h.err = err
	}
	h.keep(p[:n])
	return n, h.err
}

func (h *headRecord) keep(received []byte) {
	h.raw = append(h.raw, received...)
	h.lines += bytes.Count(received, []byte("\n"))
}

// makeRoom pays for what has arrived, which is all head, before more is read.
func (h *headRecord) makeRoom() error {
	if len(h.raw) >= h.limit || h.lines > maxFields+1 {
		return errLongHead
	}
	owed := headCost(len(h.raw), h.lines) - h.memory.Taken()
	if owed > 0 && !h.memory.Take(owed, budget.High) {
		return errNoHeadRoom
	}
	return nil
}

func (h *headRecord) reset() {
	if cap(h.raw) > 2*readBufferSize {
		h.raw = nil
	}
}

// readHead returns a request, and leaves its head in c.head. Otherwise it has done what answering there is to do.
func (c *conn) readHead(deadline time.Time) (*http.Request, ending) {
	h, opts := &c.head, &c.server.opts
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	*h = headRecord{open: true, raw: h.raw[:0], limit: opts.MaxHeaderBytes, deadline: deadline}
	h.memory.From, h.memory.Owner = opts.Budgets.Requests, budget.OwnerOf("", c.client.Info().Peer)
	h.keep(buffered)
	r, err := http.ReadRequest(c.reader)
	h.memory.Close() // From here on, the request's route pays.
	received := h.raw
	h.open, h.raw = false, received[:len(received)-c.reader.Buffered()]
	var status int
	switch {
	case errors.Is(h.err, errLongHead) || len(h.raw) > h.limit:
		status = http.StatusRequestHeaderFieldsTooLarge
		if line, _, _ := bytes.Cut(h.raw, []byte("\n")); len(line) > opts.MaxRequestLineBytes {
			status = http.StatusRequestURITooLong
		}
	case errors.Is(h.err, errNoHeadRoom):
		status = http.StatusServiceUnavailable
	case h.err != nil && !errors.Is(h.err, io.EOF):
		h.reset()
		return nil, closeNow
	case err != nil && h.hasUnknownEncoding():
		status = http.StatusNotImplemented
	case err != nil || h.err != nil:
		status = http.StatusBadRequest
	case r.ProtoMajor == 1:
		return r, keepOpen
	case !c.used && c.client.Info().TLS == nil && string(h.raw) == http2Preface:
		_ = c.stream.SetReadDeadline(time.Time{})
		c.client.Multiplex()
		if c.server.handoff.give(&replayed{c.client, slices.Clone(received)}) != nil {
			return nil, closeNow
		}
		return nil, handOver
	default:
		status = http.StatusHTTPVersionNotSupported
	}
	h.reset()
	text := fmt.Sprint(status, " ", http.StatusText(status))
	_, _ = fmt.Fprintf(c, "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[1]s\n", text, len(text)+1)
	return nil, closeGently
}

func named(name []byte, want string) bool {
	return len(name) == len(want) && bytes.EqualFold(name, []byte(want))
}

func (h *headRecord) hasUnknownEncoding() bool {
	for name, value := range exchange.Fields(h.raw) {
		if named(name, "Transfer-Encoding") && !named(bytes.Trim(value, " \t"), "chunked") {
			return true
		}
	}
	return false
}

// check returns the status that refuses a parsed request and ends its connection, or zero. It makes the checks
// that net/http's server adds to its parser, and refuses as nginx does what another reader might frame otherwise.
func (h *headRecord) check(r *http.Request) (spelling exchange.Spelling, refusal int) {
	var (
		hosts, lengths, encodings int
		hasCacheControl           bool
	)
	for name, value := range exchange.Fields(h.raw) {
		switch {
		case len(name) == 0:
			return nil, http.StatusBadRequest
		case named(name, "Host"):
			// The parser drops this header, and reports the target's host if there is one.
			if hosts++; r.URL.Host != "" && !httpguts.ValidHostHeader(string(bytes.Trim(value, " \t"))) {
				return nil, http.StatusBadRequest
			}
		case named(name, "Content-Length"):
			lengths++
		case named(name, "Transfer-Encoding"):
			encodings++
		case named(name, "Cache-Control"):
			hasCacheControl = true
		}
		spelling.Note(name, r.Header)
	}
	if !hasCacheControl {
		delete(r.Header, "Cache-Control") // The parser makes one up from Pragma.
	}
	modern := r.ProtoAtLeast(1, 1)
	switch {
	case lengths+encodings > 1, encodings > 0 && !modern, hosts == 0 && modern, !httpguts.ValidHostHeader(r.Host), !validFields(r.Header):
		return nil, http.StatusBadRequest
	case exchange.First(r.Header, "Expect") != "" && !expectsContinue(r.Header):
		return nil, http.StatusExpectationFailed
	}
	return spelling, 0
}

func validFields(header http.Header) bool {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return true
}

func expectsContinue(header http.Header) bool {
	values := header["Expect"]
	return len(values) > 0 && httpguts.HeaderValuesContainsToken(values[:1], "100-continue")
}
