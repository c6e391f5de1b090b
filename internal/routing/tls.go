package routing

import (
	"crypto/tls"
	"crypto/x509"
	"regexp"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// KeyPair is a parsed certificate chain with its key.
type KeyPair struct {
	Source report.Object
	// Digest is equal for equal chains.
	Digest string
	// TLS has its Leaf set.
	TLS     *tls.Certificate
	CertPEM []byte
	KeyPEM  []byte
}

// Authorities is a parsed bundle of CA certificates.
type Authorities struct {
	// Digest is equal for equal bundles.
	Digest string
	Pool   *x509.CertPool
	PEM    []byte
}

// Certificate is offered to clients of the Public scope that name Host.
type Certificate struct {
	// Host is a name, "*.suffix" for one label, or empty for the default certificate.
	Host  string
	Field string
	// KeyPair is nil when the host has TLS but no usable certificate of its own.
	KeyPair *KeyPair
}

// BackendTLS is how the proxy speaks TLS to a backend. Connections are shared
// only between backends whose settings are equal.
type BackendTLS struct {
	// ServerName is the name to verify, unless Names is set.
	ServerName string
	SendSNI    bool
	// Verify checks the chain against Roots, or the system's if that is nil.
	Verify bool
	Roots  *Authorities
	// Names are DNS names or URIs, one of which the certificate must hold.
	Names []string
	// MaxDepth limits the intermediate certificates. Nil is no limit.
	MaxDepth     *int
	Client       *KeyPair
	MinVersion   uint16
	MaxVersion   uint16
	CipherSuites []uint16
	// OnlyForHTTPS uses plain text for requests that arrived as plain text.
	OnlyForHTTPS bool
}

// ClientAuthMode says which clients are admitted.
type ClientAuthMode uint8

const (
	// RequireValidCertificate admits only clients with a valid certificate.
	RequireValidCertificate ClientAuthMode = iota
	// RefuseInvalidCertificate also admits clients with none.
	RefuseInvalidCertificate
	// AdmitAnyCertificate asks for a certificate and admits everyone.
	AdmitAnyCertificate
)

// ClientAuth asks clients for a certificate. On a Listener a refusal fails the
// handshake. On a host it is a 400, a request whose handshake was made under
// other settings gets 421, and backends get the ssl-client-* headers.
type ClientAuth struct {
	// ID is equal for equal settings.
	ID    string
	Mode  ClientAuthMode
	Roots *Authorities
	// MaxDepth limits the intermediate certificates. Nil is no limit.
	MaxDepth *int
	// Subject must match the subject's distinguished name, or the answer is 403.
	Subject *regexp.Regexp
	// ErrorPage is redirected to in place of the 400.
	ErrorPage       string
	PassCertificate bool
}
