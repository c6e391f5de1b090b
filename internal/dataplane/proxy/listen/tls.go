package listen

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend/upstream"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

var errNoListener = errors.New("no listener serves this server name")

// newServerTLS chooses each handshake's settings from the table as it is then.
func (l *Listeners) newServerTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		c, _ := hello.Conn.(*conn)
		return l.handshakeTLS(c, hello)
	}}
}

func (l *Listeners) handshakeTLS(c *conn, hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c.info.SNI, _ = routing.SplitHost(hello.ServerName)
	if c.port.IsFixed() {
		c.info.ClientAuth = l.table.Host(c.info.SNI).ClientAuth
	} else if c.info.Listener = l.table.Listener(c.port.Port.Port, c.info.SNI); c.info.Listener == nil {
		return nil, errNoListener
	}
	config := l.listenerTLS(c.info.Listener, c.info.SNI)
	config.NextProtos = []string{"h2", "http/1.1"}
	if listener := c.info.Listener; listener != nil && listener.NoHTTP2 {
		config.NextProtos = []string{"http/1.1"}
	}
	if c.port.IsFixed() && !l.applyServerTLS(config, &c.info) {
		return nil, errNoListener
	}
	if c.info.ClientAuth != nil {
		// The certificate is verified with each request, so that a refusal can be an HTTP answer.
		askForCertificate(config, c.info.ClientAuth)
		c.info.Certificate = sync.OnceValue(c.verifyCertificate)
	}
	return config, nil
}

// applyServerTLS narrows a handshake on the HTTPS address as the table says. It is false if there is to be none.
func (l *Listeners) applyServerTLS(config *tls.Config, info *exchange.Conn) bool {
	server := l.table.Server()
	own, known := l.table.TLS(info.SNI)
	for _, settings := range [...]*routing.ServerTLS{server.TLS, own} {
		if settings != nil {
			narrow(config, settings)
			info.MaxRequestLine = cmp.Or(settings.MaxRequestLine, info.MaxRequestLine)
		}
	}
	if server.NoHTTP2 {
		config.NextProtos = []string{"http/1.1"}
	}
	return known || !server.RejectUnknownSNI
}

// narrow applies settings, which may be nil.
func narrow(config *tls.Config, settings *routing.ServerTLS) {
	if settings == nil {
		return
	}
	config.MinVersion, config.MaxVersion = cmp.Or(settings.MinVersion, config.MinVersion), cmp.Or(settings.MaxVersion, config.MaxVersion)
	if settings.CipherSuites != nil {
		config.CipherSuites = settings.CipherSuites
	}
}

// listenerTLS ends TLS for a listener, or for the HTTPS address if that is nil.
func (l *Listeners) listenerTLS(listener *routing.Listener, sni string) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if listener != nil && len(listener.Certificates) > 0 {
			return bestCertificate(hello, listener.Certificates), nil
		}
		if listener != nil && listener.Protocol != routing.ListenTCP {
			return nil, errors.New("the listener has no certificate")
		}
		return l.publicCertificate(hello, sni)
	}}
	if listener == nil {
		return config
	}
	narrow(config, listener.TLS)
	if listener.ClientAuth == nil {
		return config
	}
	auth := listener.ClientAuth
	askForCertificate(config, auth)
	if auth.Mode == routing.RequireValidCertificate {
		config.ClientAuth = tls.RequireAnyClientCert
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chain := state.PeerCertificates
		if auth.Mode == routing.AdmitAnyCertificate || auth.Mode == routing.RefuseInvalidCertificate && len(chain) == 0 {
			return nil
		}
		if err := verifyClient(chain, auth); err != nil {
			return err
		}
		if auth.Subject != nil && !auth.Subject.MatchString(chain[0].Subject.String()) {
			return errors.New("the certificate's subject is not admitted")
		}
		return nil
	}
	return config
}

func askForCertificate(config *tls.Config, auth *routing.ClientAuth) {
	config.ClientAuth = tls.RequestClientCert
	// A session begun under other settings must not be resumed under these.
	config.SessionTicketsDisabled = true
	if auth.Roots != nil && auth.Mode != routing.AdmitAnyCertificate {
		config.ClientCAs = auth.Roots.Pool
	}
}

func (c *conn) verifyCertificate() exchange.Certificate {
	chain := c.info.TLS.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return exchange.Certificate{}
	}
	return exchange.Certificate{
		Leaf: chain[0], Valid: verifyClient(chain, c.info.ClientAuth) == nil,
		Subject: exchange.DistinguishedName(chain[0].RawSubject), Issuer: exchange.DistinguishedName(chain[0].RawIssuer),
	}
}

func verifyClient(chain []*x509.Certificate, auth *routing.ClientAuth) error {
	if auth.Roots == nil {
		return errors.New("no authority is trusted")
	}
	return upstream.VerifyChain(chain, auth.Roots, auth.MaxDepth, x509.ExtKeyUsageClientAuth)
}

// bestCertificate prefers one that has the very name to one with a wildcard.
func bestCertificate(hello *tls.ClientHelloInfo, pairs []*routing.KeyPair) *tls.Certificate {
	var covering *tls.Certificate
	for _, pair := range pairs {
		if hello.SupportsCertificate(pair.TLS) != nil {
			continue
		}
		if leaf := pair.TLS.Leaf; leaf != nil && slices.Contains(leaf.DNSNames, strings.ToLower(hello.ServerName)) {
			return pair.TLS
		}
		covering = cmp.Or(covering, pair.TLS)
	}
	return cmp.Or(covering, pairs[0].TLS)
}

// publicCertificate gives an alias without a certificate of its own that of its host.
func (l *Listeners) publicCertificate(hello *tls.ClientHelloInfo, sni string) (*tls.Certificate, error) {
	pair, named := l.table.Certificate(sni)
	if host := l.table.Host(sni).Host; !named && host != sni {
		pair, _ = l.table.Certificate(host)
	}
	if pair == nil {
		return l.builtInCertificate(hello)
	}
	return pair.TLS, nil
}

// builtInCertificate has an RSA key, which costs more, only for the clients that take no other.
func (l *Listeners) builtInCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := l.selfSignedECDSA()
	if err != nil {
		return nil, err
	}
	anyName := *hello
	anyName.ServerName = ""
	if anyName.SupportsCertificate(certificate) == nil {
		return certificate, nil
	}
	return l.selfSignedRSA()
}

func newSelfSignedECDSA() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return selfSign(key)
}

func newSelfSignedRSA() (*tls.Certificate, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return selfSign(key)
}

func selfSign(key crypto.Signer) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Signalbox default certificate"},
		DNSNames:    []string{"signalbox.invalid"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(10, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}
