// Package fastcgi asks a FastCGI responder, such as php-fpm, over a connection for each request.
package fastcgi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Types of record.
const (
	beginRequest = 1
	endRequest   = 3
	params       = 4
	stdin        = 5
	stdout       = 6
	stderr       = 7
)

const maxRecord = 1<<16 - 1

// maxLogged is how much of one record of standard error is logged.
const maxLogged = 2 << 10

// Exchange sends a request of known length, and returns the head of its response, whose Body the caller closes.
// logError gets what the responder writes to its standard error.
func Exchange(ctx context.Context, dialer *upstream.Dialer, request *exchange.Request, peer upstream.Peer, logError func(text string)) (*message.Response, error) {
	raw, err := dialer.Dial(ctx, "tcp", peer.Address, peer.Connect)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, peer: peer, logError: logError, in: bufio.NewReader(raw), stop: context.AfterFunc(ctx, func() { _ = raw.Close() })}
	var response *message.Response
	err = c.send(request)
	// A responder may refuse a request, and stop reading it, before its body has been sent.
	mayHaveAnswered := c.writeFailed && !upstream.IsTimeout(err)
	if err == nil || mayHaveAnswered {
		response, err = c.receive(request.Method)
	}
	if err != nil {
		_ = c.Close()
	}
	return response, err
}

// conn reads as the responder's standard output.
type conn struct {
	net.Conn
	peer        upstream.Peer
	in          *bufio.Reader
	stop        func() bool
	logError    func(text string)
	writeFailed bool
	// left and padding are what remains of the current record.
	left, padding int
	ended         bool
}

func (c *conn) writeRecord(kind byte, content []byte) error {
	head := binary.BigEndian.AppendUint16([]byte{1, kind, 0, 1}, uint16(len(content))) //nolint:gosec // Callers keep to maxRecord.
	_ = c.SetWriteDeadline(upstream.Deadline(time.Now(), c.peer.Write))                // The write reports a closed connection.
	_, err := (&net.Buffers{append(head, 0, 0), content}).WriteTo(c.Conn)
	if err != nil {
		c.writeFailed = true
	}
	return err
}

func (c *conn) send(request *exchange.Request) error {
	const responder = 1
	err := c.writeRecord(beginRequest, []byte{0, responder, 0, 0, 0, 0, 0, 0})
	// php-fpm needs each pair within one record.
	var record []byte
	for name, value := range paramsOf(request) {
		pair := append(append(appendLength(appendLength(nil, name), value), name...), value...)
		if len(pair) > maxRecord {
			return fmt.Errorf("the FastCGI parameter %.40q is too long", name)
		}
		if len(record)+len(pair) > maxRecord {
			err, record = cmp.Or(err, c.writeRecord(params, record)), nil
		}
		record = append(record, pair...)
	}
	err = cmp.Or(err, c.writeRecord(params, record), c.writeRecord(params, nil))
	body := io.MultiReader(bytes.NewReader(request.Held), cmp.Or[io.Reader](request.Rest, http.NoBody))
	for piece := make([]byte, min(request.Length+1, 32<<10)); err == nil; {
		var n int
		n, err = body.Read(piece)
		if n > 0 {
			err = cmp.Or(c.writeRecord(stdin, piece[:n]), err)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return c.writeRecord(stdin, nil)
}

func appendLength(to []byte, text string) []byte {
	if len(text) < 0x80 {
		return append(to, byte(len(text))) //nolint:gosec // It was just compared.
	}
	return binary.BigEndian.AppendUint32(to, uint32(len(text))|1<<31) //nolint:gosec // Headers are far shorter.
}

func paramsOf(request *exchange.Request) map[string]string {
	all := map[string]string{"HTTP_HOST": request.Host}
	for name, values := range request.Header.Map() {
		// X_User and X.User would pass for X-User.
		if message.ClassOf(name)&(message.Underscore|message.Misread) == 0 {
			separator := ", "
			if name == "Cookie" {
				separator = "; "
			}
			all["HTTP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = strings.Join(values, separator)
		}
	}
	maps.Copy(all, request.Params)
	all["CONTENT_LENGTH"] = ""
	if request.Length > 0 {
		all["CONTENT_LENGTH"] = strconv.FormatInt(request.Length, 10)
	}
	if all["HTTPS"] == "" {
		delete(all, "HTTPS")
	}
	return all
}

func (c *conn) receive(method string) (*message.Response, error) {
	limited := &io.LimitedReader{R: c, N: upstream.MaxResponseHead}
	output := bufio.NewReader(limited)
	fields, err := textproto.NewReader(output).ReadMIMEHeader()
	if err != nil {
		return nil, fmt.Errorf("reading the FastCGI response's head: %w", err)
	}
	limited.N = 1<<63 - 1
	response := &message.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: struct {
		io.Reader
		io.Closer
	}{output, c}}
	if status := fields.Get("Status"); status != "" {
		code, _, _ := strings.Cut(status, " ")
		response.StatusCode, err = strconv.Atoi(code)
		if err != nil || response.StatusCode < http.StatusOK || response.StatusCode > 599 {
			return nil, fmt.Errorf("%w: it has the status %.20q", upstream.ErrMalformed, status)
		}
	} else if fields.Get("Location") != "" {
		response.StatusCode = http.StatusFound
	}
	// The records frame the body, whatever the script claims.
	if method != http.MethodHead {
		fields.Del("Content-Length")
	}
	fields.Del("Status")
	response.Header = message.FromMap(http.Header(fields))
	return response, nil
}

func (c *conn) Read(p []byte) (n int, err error) {
	_ = c.SetReadDeadline(upstream.Deadline(time.Now(), c.peer.Read)) // The read reports a closed connection.
	for c.left == 0 && !c.ended && err == nil {
		err = c.nextRecord()
	}
	if c.ended {
		return 0, io.EOF
	}
	if err == nil {
		n, err = c.in.Read(p[:min(len(p), c.left)])
		c.left -= n
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// nextRecord skips all but standard output.
func (c *conn) nextRecord() error {
	if _, err := c.in.Discard(c.padding); err != nil {
		return err
	}
	var head [8]byte
	if _, err := io.ReadFull(c.in, head[:]); err != nil {
		return err
	}
	if head[0] != 1 {
		return fmt.Errorf("%w: it is not FastCGI", upstream.ErrMalformed)
	}
	kind := head[1]
	length := int(binary.BigEndian.Uint16(head[4:]))
	c.padding = int(head[6])
	c.ended = kind == endRequest
	if kind == stdout {
		c.left = length
		return nil
	}
	c.padding += length
	if kind == stderr && length > 0 {
		text, _ := c.in.Peek(min(length, maxLogged)) // The next read reports a fault.
		c.logError(strings.TrimSpace(string(text)))
	}
	return nil
}

func (c *conn) Close() error {
	c.stop()
	return c.Conn.Close()
}
