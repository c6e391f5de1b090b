package access

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// ClientCertificate is the step that applies the checks of the hosts that a request falls under.
type ClientCertificate struct {
	// RequireHTTPS is the route's, or nil. It runs first, or plain requests would get no redirect.
	RequireHTTPS pipeline.Step
}

// Run implements [pipeline.Step].
func (c ClientCertificate) Run(x *exchange.Exchange) exchange.Result {
	for _, auth := range x.ClientAuth {
		if auth == nil {
			continue
		}
		if c.RequireHTTPS != nil {
			if result := c.RequireHTTPS.Run(x); !result.Continues() {
				x.Step = "require-https"
				return result
			}
		}
		if refusal := checkCertificate(x, auth); refusal != nil {
			x.NoteCause(exchange.GuardRefused)
			x.Step = "client-certificate"
			return exchange.Answer(refusal)
		}
	}
	return exchange.Continue()
}

// SameAuth reports whether two checks, which may be nil, ask the same of clients.
func SameAuth(a, b *routing.ClientAuth) bool {
	return a == b || a != nil && b != nil && a.ID == b.ID
}

// checkCertificate applies a host's ClientAuth. A plain-text request counts as one without a certificate.
func checkCertificate(x *exchange.Exchange, auth *routing.ClientAuth) *message.Response {
	if x.Conn.TLS != nil && !SameAuth(x.Conn.ClientAuth, auth) {
		return answer.Misdirected(x)
	}
	if x.Conn.TLS == nil && x.Route.Policy.HostGuard == "" && strings.HasPrefix(x.Matched.Value, "/.well-known/acme-challenge/") {
		return nil // Another object's solver, without which the host's certificate could not be renewed.
	}
	var id exchange.Certificate
	if x.Conn.Certificate != nil {
		id = x.Conn.Certificate()
	}
	if !id.Valid && (auth.Mode == routing.RequireValidCertificate || auth.Mode == routing.RefuseInvalidCertificate && id.Leaf != nil) {
		if auth.ErrorPage != "" {
			return answer.Redirect(http.StatusFound, auth.ErrorPage)
		}
		return answer.Error(x, http.StatusBadRequest)
	}
	if auth.Subject != nil && !auth.Subject.MatchString(id.Subject) {
		return answer.Error(x, http.StatusForbidden)
	}
	if id.Leaf != nil {
		x.Header.Set("Ssl-Client-Subject-Dn", id.Subject)
		x.Header.Set("Ssl-Client-Issuer-Dn", id.Issuer)
		if auth.PassCertificate {
			x.Header.Set("Ssl-Client-Cert", id.Detail(routing.VarClientCertificate))
		}
	}
	x.Header.Set("Ssl-Client-Verify", id.Detail(routing.VarClientVerify))
	return nil
}
