package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// TLS is a backend's TLS settings, with a key that is equal for equal settings.
type TLS struct {
	spec *routing.BackendTLS
	key  string
}

// NewTLS returns nil for nil.
func NewTLS(spec *routing.BackendTLS) *TLS {
	if spec == nil {
		return nil
	}
	roots, client, depth := "system", "", -1
	if spec.Roots != nil {
		roots = "roots " + spec.Roots.Digest
	}
	if spec.Client != nil {
		client = "client " + spec.Client.Digest
	}
	if spec.MaxDepth != nil {
		depth = *spec.MaxDepth
	}
	return &TLS{spec, fmt.Sprintf("%q %t %t %q %q %d %q %d %d %d", spec.ServerName, spec.SendSNI, spec.Verify,
		roots, spec.Names, depth, client, spec.MinVersion, spec.MaxVersion, spec.CipherSuites)}
}

// DialTLS connects and completes a handshake within the time-out. Every error is a [DialError].
func (d *Dialer) DialTLS(ctx context.Context, address string, timeout time.Duration, settings *TLS, protocols ...string) (net.Conn, error) {
	ctx, cancel := withLimit(ctx, timeout)
	defer cancel()
	conn, err := d.Dial(ctx, "tcp", address, 0)
	if err != nil {
		return nil, err
	}
	return settings.handshake(ctx, conn, address, protocols...)
}

// ErrHandshake is in every error of a TLS handshake, and ErrCertificate in those that come from checking the backend.
var (
	ErrHandshake   = errors.New("the TLS handshake failed")
	ErrCertificate = errors.New("the backend's certificate is refused")
)

// handshake closes the connection if it fails. Every error is a [DialError].
func (t *TLS) handshake(ctx context.Context, conn net.Conn, address string, protocols ...string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	secured := tls.Client(conn, t.config(host, protocols))
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, &DialError{fmt.Errorf("%w: %w", ErrHandshake, err)}
	}
	return secured, nil
}

// lenientSuites are for a backend that is not verified. After Go's own they have those without forward secrecy, which are all that some older servers offer.
var lenientSuites = func() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
}()

func (t *TLS) config(host string, protocols []string) *tls.Config {
	spec := t.spec
	name := cmp.Or(spec.ServerName, host)
	config := &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection checks instead, since the name to verify need not be the SNI.
		NextProtos:         protocols,
		MinVersion:         spec.MinVersion,
		MaxVersion:         spec.MaxVersion,
		CipherSuites:       spec.CipherSuites,
	}
	if spec.CipherSuites == nil && !spec.Verify {
		config.CipherSuites = lenientSuites
	}
	if spec.SendSNI {
		config.ServerName = name
	}
	if spec.Client != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return spec.Client.TLS, nil }
	}
	if spec.Verify {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := t.verify(state.PeerCertificates, name); err != nil {
				return fmt.Errorf("%w: %w", ErrCertificate, err)
			}
			return nil
		}
	}
	return config
}

func (t *TLS) verify(chain []*x509.Certificate, name string) error {
	if err := VerifyChain(chain, t.spec.Roots, t.spec.MaxDepth, x509.ExtKeyUsageServerAuth); err != nil {
		return err
	}
	leaf := chain[0]
	if len(t.spec.Names) == 0 {
		return leaf.VerifyHostname(name)
	}
	for _, want := range t.spec.Names {
		if leaf.VerifyHostname(want) == nil || slices.ContainsFunc(leaf.URIs, func(u *url.URL) bool { return u.String() == want }) {
			return nil
		}
	}
	return errors.New("the backend's certificate holds none of the expected names")
}

// VerifyChain checks a peer's chain against roots, or the system's if that is
// nil, with at most maxDepth intermediate certificates.
func VerifyChain(chain []*x509.Certificate, roots *routing.Authorities, maxDepth *int, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("no certificate was shown")
	}
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	if roots != nil {
		options.Roots = cmp.Or(roots.Pool, x509.NewCertPool())
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	paths, err := chain[0].Verify(options)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, roots.Revoked)
	if len(paths) == 0 {
		return errors.New("the certificate is revoked, or its issuer has no current revocation list")
	}
	if maxDepth != nil && !slices.ContainsFunc(paths, func(path []*x509.Certificate) bool { return len(path)-2 <= *maxDepth }) {
		return errors.New("the certificate chain is too long")
	}
	return nil
}
