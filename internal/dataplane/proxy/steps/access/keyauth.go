package access

import (
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.KeyAuth, site *steps.Site) (pipeline.Guard, error) {
	check := &keyAuth{KeyAuth: spec, directory: site.Directory, challenge: Challenge("Key", spec.Realm)}
	for _, name := range spec.Names {
		check.headers = append(check.headers, http.CanonicalHeaderKey(name))
	}
	return Authenticate(spec.Authentication, site, check), nil
})

type keyAuth struct {
	*filterspec.KeyAuth
	directory steps.Directory
	challenge string
	// headers are the Names in canonical form, which spares each request the conversion.
	headers []string
}

func (p *keyAuth) Check(x *exchange.Exchange) *message.Response {
	var body payload.BodyFields
	if p.InBody {
		var refusal *message.Response
		// A body too large to search may still come with a key elsewhere.
		body, refusal = payload.RequestFields(x)
		if refusal != nil && refusal.StatusCode != http.StatusRequestEntityTooLarge {
			return refusal
		}
	}
	for i, name := range p.Names {
		var keys []string
		if p.InHeader {
			keys = payload.HeaderValues(x.Header, p.headers[i])
		}
		if len(keys) == 0 && p.InQuery {
			keys = payload.ParseForm(x.Out.Query).Values(name)
		}
		if len(keys) == 0 && body != nil {
			keys = body.Values(name)
		}
		if len(keys) > 1 {
			return unauthorized(x, p.challenge, "Duplicate API key found")
		}
		if len(keys) == 0 || keys[0] == "" {
			continue
		}
		if p.Hide {
			HideKey(x, name, body)
		}
		credential, consumer := p.directory.Credential(x.Namespace(), routing.KeyAuthCredential, keys[0])
		if credential == nil || Expired(credential, x.Started) {
			return unauthorized(x, p.challenge, "Unauthorized")
		}
		Identify(x, consumer, credential, credential.ID)
		return nil
	}
	return unauthorized(x, p.challenge, "No API key found in request")
}

func HideKey(x *exchange.Exchange, name string, body payload.BodyFields) {
	x.Header.DelAlike(name)
	if query := payload.ParseForm(x.Out.Query); len(query.Values(name)) > 0 {
		query.Remove(name)
		x.Out.Query = query.String()
	}
	if body != nil && len(body.Values(name)) > 0 {
		body.Remove(name)
		x.SetRequestBody(body.Encode())
	}
}

func Expired(credential *routing.Credential, now time.Time) bool {
	return credential.TTL > 0 && now.Sub(credential.Source.Created) >= credential.TTL
}
