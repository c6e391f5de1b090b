package firewall

import (
	"cmp"
	"io"
	"net/http"
	"strconv"

	"github.com/corazawaf/coraza/v3/types"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Request returns nil if the rules let the request pass.
func (i *Inspection) Request() *message.Response {
	x, tx := i.x, i.tx
	if tx.IsRuleEngineOff() {
		return nil
	}
	if err := i.examineHead(); err != nil || tx.IsInterrupted() {
		return i.verdict(err, http.StatusServiceUnavailable)
	}
	hasBody := x.Out.Rest != nil || len(x.Out.Held) > 0
	if hasBody && tx.IsRequestBodyAccessible() {
		if err := x.SpoolBodyUpTo(i.rules.BodyLimit); err != nil {
			return answer.BodyError(x, err)
		}
		err := i.offerBody()
		if refusal := i.verdict(err, cmp.Or(exchange.BodyStatus(err), http.StatusServiceUnavailable)); refusal != nil {
			return refusal
		}
	}
	if i.abandoned {
		return nil
	}
	err := i.evaluate(func() error {
		_, err := tx.ProcessRequestBody()
		return err
	})
	return i.verdict(err, http.StatusServiceUnavailable)
}

func (i *Inspection) examineHead() error {
	x, tx := i.x, i.tx
	if err := i.reserve(measureHead(x)); err != nil {
		i.abandoned = true
		return err
	}
	return i.evaluate(func() error {
		tx.ProcessConnection(x.ClientText, 0, "", 0)
		tx.ProcessURI(x.RequestURI, x.Method, x.Proto)
		tx.SetServerName(x.Host)
		addRequestHeaders(tx, x)
		tx.ProcessRequestHeaders()
		return nil
	})
}

// addRequestHeaders puts back the framing, which rules check too.
func addRequestHeaders(tx types.Transaction, x *exchange.Exchange) {
	tx.AddRequestHeader("Host", x.Authority)
	for _, f := range x.Header.Fields() {
		tx.AddRequestHeader(f.Name, f.Value)
	}
	if x.Out.Length < 0 && x.ProtoMajor == 1 {
		tx.AddRequestHeader("Transfer-Encoding", "chunked")
	} else if x.Out.Length >= 0 && x.Framed && !x.Header.Has("Content-Length") {
		tx.AddRequestHeader("Content-Length", strconv.FormatInt(x.Out.Length, 10))
	}
}

// offerBody gives Coraza the body that has been read ahead. After an error, the rules will not see it.
func (i *Inspection) offerBody() error {
	body, size, whole := i.x.BodyAhead()
	if !whole && size <= i.rules.BodyLimit {
		return exchange.ErrNoRoom // The disk had none.
	}
	size = min(size, i.rules.BodyLimit)
	if err := i.reserve(i.measureBody(io.LimitReader(body, size))); err != nil {
		return err
	}
	// Coraza writes a large body to a file, and each uploaded file to another.
	if size > quickSize && !i.disk.Take(2*size, budget.High) {
		return exchange.ErrNoRoom
	}
	body, _, _ = i.x.BodyAhead()
	// At the body's limit, this runs the rules.
	return i.evaluate(func() error {
		_, _, err := i.tx.ReadRequestBodyFrom(body)
		return err
	})
}
