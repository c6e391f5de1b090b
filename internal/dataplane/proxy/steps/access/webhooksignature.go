package access

import (
	"crypto/sha256"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.WebhookSignature, _ *steps.Site) (pipeline.Guard, error) {
	return webhookSignature{spec}, nil
})

type webhookSignature struct{ *filterspec.WebhookSignature }

// maxWebhookSignatures bounds how often one body is hashed. A sender lists two while it changes its secret.
const maxWebhookSignatures = 4

func (w webhookSignature) Check(x *exchange.Exchange) *message.Response {
	id, stamp, signatures := x.Header.Get("Webhook-Id"), x.Header.Get("Webhook-Timestamp"), strings.Fields(x.Header.Get("Webhook-Signature"))
	sent, err := strconv.ParseFloat(stamp, 64)
	isRecent := err == nil && float64(x.Started.Unix())-sent <= w.Tolerance.Seconds()
	isSigned := len(signatures) > 0 && len(signatures) <= maxWebhookSignatures
	if id == "" || !isRecent || !isSigned {
		return answer.Message(x, http.StatusBadRequest, "Bad request")
	}
	body, refusal := payload.WholeBody(x)
	if refusal != nil {
		return refusal
	}
	for _, signature := range signatures {
		if encoded, ok := strings.CutPrefix(signature, "v1,"); ok && len(body) > 0 && isSignature(encoded, sha256.New, w.Secret, []byte(id+"."+stamp+"."), body) {
			return nil
		}
	}
	return answer.Message(x, http.StatusBadRequest, "Bad request")
}
