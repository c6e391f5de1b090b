package proxy

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// identity is a connection's client certificate, judged under the settings of its handshake.
type identity struct {
	// leaf is nil if the client showed none.
	leaf            *x509.Certificate
	valid           bool
	subject, issuer string
}

func (c *client) certificate() *identity {
	c.identify.Do(func() {
		c.identity = &identity{}
		if c.auth == nil {
			return
		}
		if chain := c.secure.ConnectionState().PeerCertificates; len(chain) > 0 {
			c.identity = &identity{chain[0], verifyClient(chain, c.auth) == nil, chain[0].Subject.String(), chain[0].Issuer.String()}
		}
	})
	return c.identity
}

func sameAuth(a, b *routing.ClientAuth) bool {
	return a == b || a != nil && b != nil && a.ID == b.ID
}

func (x *request) misdirected() *http.Response {
	x.hangUp = x.in.ProtoMajor == 1
	return x.Fail(http.StatusMisdirectedRequest)
}

// checkCertificate applies a host's ClientAuth. A plain-text request counts as one without a certificate.
func (x *request) checkCertificate(auth *routing.ClientAuth) *http.Response {
	if x.conn.secure != nil && !sameAuth(x.conn.auth, auth) {
		return x.misdirected()
	}
	if x.conn.secure == nil && x.Route.Policy.HostGuard == "" && strings.HasPrefix(x.Matched.Value, "/.well-known/acme-challenge/") {
		return nil // Another object's solver, without which the host's certificate could not be renewed.
	}
	id := x.conn.certificate()
	if !id.valid && (auth.Mode == routing.RequireValidCertificate || auth.Mode == routing.RefuseInvalidCertificate && id.leaf != nil) {
		if auth.ErrorPage != "" {
			return flow.Redirect(http.StatusFound, auth.ErrorPage)
		}
		return x.Fail(http.StatusBadRequest)
	}
	if auth.Subject != nil && !auth.Subject.MatchString(id.subject) {
		return x.Fail(http.StatusForbidden)
	}
	verdict := "NONE"
	if id.leaf != nil {
		if verdict = "SUCCESS"; !id.valid {
			verdict = "FAILED:certificate not trusted"
		}
		x.set("Ssl-Client-Subject-Dn", routing.Text(id.subject).Expand(&x.Values))
		x.set("Ssl-Client-Issuer-Dn", routing.Text(id.issuer).Expand(&x.Values))
		if auth.PassCertificate {
			text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.leaf.Raw})
			x.set("Ssl-Client-Cert", strings.ReplaceAll(url.QueryEscape(string(text)), "+", "%20"))
		}
	}
	x.set("Ssl-Client-Verify", verdict)
	return nil
}
