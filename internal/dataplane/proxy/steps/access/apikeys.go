package access

import (
	"crypto/sha256"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.APIKeys, _ *steps.Site) (pipeline.Guard, error) {
	return apiKeys{spec}, nil
})

type apiKeys struct{ *filterspec.APIKeys }

func (a apiKeys) Check(x *exchange.Exchange) *message.Response {
	query := payload.ParseForm(x.Out.Query)
	keys := x.Header.Values(a.Header)
	if len(keys) == 0 && a.QueryParam != "" {
		keys = query.Values(a.QueryParam)
	}
	if len(keys) != 1 {
		return unauthorized(x, "Key", "The request needs one API key")
	}
	client, known := a.Clients[sha256.Sum256([]byte(keys[0]))]
	if !known {
		return unauthorized(x, "Key", "Unauthorized")
	}
	x.Identify("api-key", client)
	x.Header.DelAlike(a.Header)
	if a.QueryParam != "" {
		query.Remove(a.QueryParam)
		x.Out.Query = query.String()
	}
	if a.ClientHeader != "" {
		x.Header.DelAlike(a.ClientHeader)
		x.Header.Set(a.ClientHeader, client)
	}
	return nil
}
