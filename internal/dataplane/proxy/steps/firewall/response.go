package firewall

import (
	"bytes"
	"io"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// Response returns nil if the rules let the response pass.
func (i *Inspection) Response(response *message.Response) *message.Response {
	tx := i.tx
	if tx == nil || i.abandoned || tx.IsRuleEngineOff() {
		return nil
	}
	err := i.evaluate(func() error {
		for _, f := range response.Header.Fields() {
			tx.AddResponseHeader(f.Name, f.Value)
		}
		tx.ProcessResponseHeaders(response.StatusCode, i.x.Proto)
		return nil
	})
	if err == nil && !tx.IsInterrupted() && response.StatusCode != http.StatusSwitchingProtocols {
		err = i.examineResponseBody(response)
	}
	return i.verdict(err, http.StatusBadGateway)
}

func (i *Inspection) examineResponseBody(response *message.Response) error {
	if i.tx.IsResponseBodyAccessible() && i.tx.IsResponseBodyProcessable() {
		kept := &keptBody{inspection: i, from: response.Body}
		err := i.evaluate(func() error {
			_, _, err := i.tx.ReadResponseBodyFrom(kept)
			return err
		})
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(&kept.read, response.Body), response.Body}
		if err != nil || i.tx.IsInterrupted() {
			return err
		}
	}
	return i.evaluate(func() error {
		_, err := i.tx.ProcessResponseBody()
		return err
	})
}

// keptBody keeps what is read of a body, to be sent on afterwards.
type keptBody struct {
	inspection *Inspection
	from       io.Reader
	read       bytes.Buffer
}

func (k *keptBody) Read(p []byte) (int, error) {
	i := k.inspection
	i.turns.end() // Waiting for the backend is no work.
	n, err := k.from.Read(p)
	k.read.Write(p[:n])
	i.turns.long = i.turns.long || k.read.Len() > quickSize
	// Coraza has a copy too.
	if n > 0 && !i.x.Reserve(2*n) {
		return 0, exchange.ErrNoRoom
	}
	return n, err
}
