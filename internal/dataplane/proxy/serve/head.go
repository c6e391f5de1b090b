package serve

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// http2Preface is the part of HTTP/2's preface that looks like a request's head.
const http2Preface = "PRI * HTTP/2.0\r\n\r\n"

// readHead returns a head, or why it is not read to its end. After an error, the client gets no answer.
func (c *conn) readHead() (head []byte, refused *refusal, err error) {
	head = c.reader.NextHead()
	if head == nil {
		head, refused, err = c.awaitHead()
	}
	// Counting is spared where the lines could not be too many.
	tooManyLines := len(head) > 2*maxFields && bytes.Count(head, []byte("\n")) > maxFields+2
	if len(head) > c.settings.MaxHeaderBytes || tooManyLines {
		return nil, c.refuseLong(head), nil
	}
	return head, refused, err
}

// awaitHead is for a head that arrives in pieces. It bounds their time, and pays for each before it reads the next.
func (c *conn) awaitHead() (head []byte, refused *refusal, err error) {
	opts := &c.server.opts
	deadline := c.waitUntil
	if c.used {
		deadline = time.Now().Add(c.settings.HeaderTimeout)
	}
	_ = c.stream.SetReadDeadline(deadline)
	memory := budget.Account{From: opts.Budgets.Requests, Owner: budget.OwnerOf("", c.client.Info().Peer)}
	defer memory.Close() // From then on, the request's route pays.
	lineIsChecked := false
	for head == nil {
		received := c.reader.Buffered()
		if !lineIsChecked && http1.CannotBeRequest(received) {
			return nil, malformed, nil
		}
		lineIsChecked = c.reader.Lines() > 0
		if len(received) >= c.settings.MaxHeaderBytes || c.reader.Lines() > maxFields+1 {
			return nil, c.refuseLong(received), nil
		}
		owed := headCost(len(received), c.reader.Lines()) - memory.Taken()
		if owed > 0 && !memory.Take(owed, budget.High) {
			return nil, noRoom, nil
		}
		err := c.reader.Fill()
		if errors.Is(err, io.EOF) {
			return nil, malformed, nil
		}
		if err != nil {
			return nil, nil, err
		}
		head = c.reader.NextHead()
	}
	return head, nil, nil
}

func (c *conn) refuseLong(received []byte) *refusal {
	line, _, _ := bytes.Cut(received, []byte("\n"))
	if len(line) > c.server.opts.MaxRequestLineBytes {
		return longLine
	}
	return longHead
}

func (c *conn) handToHTTP2() ending {
	_ = c.stream.SetReadDeadline(time.Time{})
	received := slices.Concat([]byte(http2Preface), c.reader.Buffered())
	if c.server.giveToHTTP2(c.client, &replayed{c.client, received}, c.settings) != nil {
		return closeNow
	}
	return handOver
}

// readHead fills in the exchange. It returns nil for a request that is to be routed.
func (w *response) readHead(text []byte) *refusal {
	head := &w.head
	if err := head.Parse(w.arena.Keep(text), &w.header); err != nil {
		w.header.Reset()
		w.readNothing()
		fault, _ := errors.AsType[*http1.Error](err)
		return &refusal{fault.Status, exchange.MalformedRequest}
	}
	if head.Length != 0 {
		w.beginBody()
	}
	refused := w.read(w.conn.client.Info(), requestLine{head.Method, head.Target, head.Proto, 1, head.Host})
	w.Close = head.Close
	expectation := w.header.Get("Expect")
	if expectation == "" {
		return refused
	}
	if !w.header.HasToken("Expect", "100-continue") {
		w.Close = true
		return unknownExpectation
	}
	if w.body != nil && !head.IsHTTP10 {
		w.body.atStart = w.sendContinue
	}
	return refused
}

// readNothing fills in the exchange of a head that cannot be read, after which the connection cannot be either.
func (w *response) readNothing() {
	w.head = http1.RequestHead{}
	w.read(w.conn.client.Info(), requestLine{major: 1})
	w.Close = true
}

func (w *response) beginBody() {
	b := &clientBody{control: w.conn.stream, length: w.head.Length, timeout: w.conn.settings.BodyTimeout}
	if len(w.head.Announced) > 0 {
		b.trailer = &message.Trailer{Announced: w.head.Announced}
	}
	b.source = new(http1.NewBody(w.conn.reader, w.head.Framing, b.trailer.Received()))
	w.body = b
	w.Out.Pauser = b
}
