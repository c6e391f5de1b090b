package proxy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// issue makes a certificate for the names, signed by issuer or else by itself. Any can sign others.
func issue(t *testing.T, issuer *routing.KeyPair, names ...string) *routing.KeyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, DNSNames: names, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	signer := &tls.Certificate{Leaf: template, PrivateKey: key}
	if issuer != nil {
		signer = issuer.TLS
	}
	der, err := x509.CreateCertificate(cryptorand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &routing.KeyPair{Digest: leaf.SerialNumber.String(), TLS: &tls.Certificate{Certificate: append([][]byte{der}, signer.Certificate...), PrivateKey: key, Leaf: leaf}}
}

func authorities(ca *routing.KeyPair) *routing.Authorities {
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return &routing.Authorities{Digest: ca.Digest, Pool: pool}
}

// clientTLS shows pair, which may be nil, whatever the server asks for.
func clientTLS(sni string, pair *routing.KeyPair) *tls.Config {
	config := &tls.Config{ServerName: sni, InsecureSkipVerify: true}
	if pair != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.TLS, nil }
	}
	return config
}

// secure returns a connection after its handshake, and the name on the server's certificate.
func (r *rig) secure(address, sni string, pair *routing.KeyPair) (*wire, string) {
	r.t.Helper()
	conn := tls.Client(r.connect(address), clientTLS(sni, pair))
	require.NoError(r.t, conn.HandshakeContext(r.t.Context()))
	return r.wrap(conn), conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func (r *rig) https(sni string, pair *routing.KeyPair) *wire {
	conn, _ := r.secure(r.proxy.Addresses().HTTPS, sni, pair)
	return conn
}

func (r *rig) offered(sni string) string {
	_, name := r.secure(r.proxy.Addresses().HTTPS, sni, nil)
	return name
}

func (r *rig) tlsPod(config *tls.Config, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = config, true, log.New(io.Discard, "", 0)
	config.NextProtos = []string{"h2", "http/1.1"}
	server.StartTLS()
	r.t.Cleanup(server.Close)
	return r.podAt(server.Listener.Addr().String())
}

func TestCertificatesFollowSNI(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, "Signalbox default certificate", r.offered(appHost))
	for _, name := range []string{"first", "rotated"} {
		r.put("tls", &routing.Config{Certificates: []routing.Certificate{
			{Host: appHost, KeyPair: issue(t, nil, name)}, {Host: "*.test", KeyPair: issue(t, nil, "wild")}, {KeyPair: issue(t, nil, "default")},
		}})
		assert.Equal(t, []string{name, "wild", "default", "default"}, []string{r.offered("APP.test"), r.offered("b.test"), r.offered("a.b.test"), r.offered("")})
	}
}

func TestBackendTLS(t *testing.T) {
	r := newRig(t)
	ca := issue(t, nil, "ca")
	roots, leaf := authorities(ca), issue(t, issue(t, ca, "middle"), "inner.test")
	backend := r.service("app", r.tlsPod(&tls.Config{Certificates: []tls.Certificate{*leaf.TLS}, ClientAuth: tls.RequestClientCert},
		func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, r.ProtoMajor, len(r.TLS.PeerCertificates), r.TLS.ServerName)
		}))
	const refused = "502 Bad Gateway\n"
	for i, c := range []struct {
		settings routing.BackendTLS
		protocol routing.Protocol
		want     string
	}{
		{routing.BackendTLS{ServerName: "inner.test"}, routing.HTTP1, "1 0"},
		{routing.BackendTLS{ServerName: "inner.test", Verify: true}, routing.HTTP1, refused},
		{routing.BackendTLS{ServerName: "inner.test", Verify: true, Roots: roots, SendSNI: true}, routing.HTTP2, "2 0inner.test"},
		{routing.BackendTLS{ServerName: "other.test", Verify: true, Roots: roots}, routing.HTTP1, refused},
		{routing.BackendTLS{ServerName: "other.test", Verify: true, Roots: roots, Names: []string{"a.test", "inner.test"}}, routing.HTTP1, "1 0"},
		{routing.BackendTLS{ServerName: "inner.test", Verify: true, Roots: roots, Names: []string{"spiffe://a"}}, routing.HTTP1, refused},
		{routing.BackendTLS{ServerName: "inner.test", Verify: true, Roots: roots, MaxDepth: new(0)}, routing.HTTP1, refused},
		{routing.BackendTLS{Client: ca}, routing.HTTP1, "1 1"},
	} {
		backend.TLS, backend.Protocol = &c.settings, c.protocol
		r.serve(route(routing.Policy{}, backend))
		assert.Equal(t, c.want, r.get("/").Body, i)
	}
	backend = r.echoService("plain")
	backend.TLS = &routing.BackendTLS{OnlyForHTTPS: true}
	r.serve(route(routing.Policy{}, backend))
	assert.Equal(t, []int{200, 502}, []int{r.get("/").Status, r.get("https://app.test/").Status})
}

func TestClientCertificates(t *testing.T) {
	r := newRig(t)
	ca := issue(t, nil, "ca")
	ada, bob, eve := issue(t, ca, "ada"), issue(t, ca, "bob"), issue(t, nil, "ada")
	backend := r.echoService("app")
	guard := func(auth routing.ClientAuth) []int {
		auth.ID, auth.Roots = fmt.Sprint(auth), authorities(ca)
		r.put("app", &routing.Config{
			Routes: []routing.Route{route(routing.Policy{HostGuard: auth.ID}, backend)},
			Hosts:  []routing.HostPolicy{{Host: appHost, ClientAuth: &auth, Aliases: []string{"alias.test"}}},
		})
		var answers []int
		for _, pair := range []*routing.KeyPair{ada, bob, eve, nil} {
			answers = append(answers, r.https(appHost, pair).get("/").Status)
		}
		return answers
	}
	assert.Equal(t, []int{200, 200, 400, 200}, guard(routing.ClientAuth{Mode: routing.RefuseInvalidCertificate}))
	assert.Equal(t, []int{200, 200, 200, 200}, guard(routing.ClientAuth{Mode: routing.AdmitAnyCertificate}))
	assert.Contains(t, r.https(appHost, eve).get("/").seen().Header.Get("Ssl-Client-Verify"), "FAILED")
	earlier := r.https(appHost, ada)
	assert.Equal(t, 200, earlier.get("/").Status)
	assert.Equal(t, []int{200, 403, 302, 302}, guard(routing.ClientAuth{Subject: regexp.MustCompile("CN=ada"), ErrorPage: "/help"}))
	assert.Equal(t, []int{200, 200, 400, 400}, guard(routing.ClientAuth{PassCertificate: true}))

	got := r.https(appHost, ada).get("/", "Ssl-Client-Subject-Dn: CN=root").seen().Header
	assert.Equal(t, [][]string{{"SUCCESS"}, {"CN=ada"}, {"CN=ca"}}, [][]string{got["Ssl-Client-Verify"], got["Ssl-Client-Subject-Dn"], got["Ssl-Client-Issuer-Dn"]})
	assert.Contains(t, got.Get("Ssl-Client-Cert"), "-----BEGIN%20CERTIFICATE-----%0A")
	assert.Equal(t, 421, earlier.get("/").Status, "a handshake under older settings")
	assert.Equal(t, 421, r.https("other.test", ada).get("/").Status)
	assert.Equal(t, []int{400, 400}, []int{r.get("/").Status, r.get("https://alias.test/").Status})

	r.serve(route(routing.Policy{HostGuard: "lost"}, backend))
	assert.Equal(t, 503, r.get("/").Status)
}

func TestHostPolicies(t *testing.T) {
	r := newRig(t)
	r.filtered()
	r.put("host", &routing.Config{
		Hosts:        []routing.HostPolicy{{Host: appHost, Aliases: []string{"alias.test"}, RedirectFrom: "www.app.test"}},
		Certificates: []routing.Certificate{{Host: appHost, KeyPair: issue(t, nil, "app")}},
	})
	assert.Equal(t, "alias.test", r.get("http://alias.test/").seen().Host)
	assert.Equal(t, "app", r.offered("alias.test"))
	assert.Equal(t, "308 https://app.test/a?b", r.get("https://www.app.test/a?b").redirect())
	r.put("host", &routing.Config{Hosts: []routing.HostPolicy{{Host: appHost, Closed: "broken"}}})
	assert.Equal(t, 503, r.get("/").Status)

	narrow, wide := route(routing.Policy{}), route(routing.Policy{}, r.echoService("wide"))
	narrow.Match.Path.Value, wide.Host = "/narrow", "*.test"
	r.serve(narrow, wide)
	for want, policy := range map[int]routing.HostPolicy{200: {}, 503: {Closed: "broken"}, 421: {ClientAuth: &routing.ClientAuth{ID: "wide"}}} {
		policy.Host = "*.test"
		r.put("host", &routing.Config{Hosts: []routing.HostPolicy{policy}})
		assert.Equal(t, want, r.https(appHost, nil).get("/").Status, "falling through to a wider host")
	}
}

func TestPassthrough(t *testing.T) {
	r := newRig(t)
	r.filtered()
	inner := r.service("inner", r.tlsPod(&tls.Config{Certificates: []tls.Certificate{*issue(t, nil, "pod's own").TLS}}, echo("inner")))
	r.put("through", &routing.Config{Streams: []routing.Stream{{Host: "through.test", Backends: []routing.Backend{inner}}}})
	assert.Equal(t, "pod's own", r.offered("through.test"))
	assert.Equal(t, []string{"inner", "app"}, []string{r.get("https://through.test/").seen().Pod, r.get("https://app.test/").seen().Pod})
}
