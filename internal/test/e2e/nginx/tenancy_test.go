package nginx_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// tenants returns two namespaces under one manager. The first wins a tie of ages, and the second has a backend named other.
func tenants(t *testing.T, trustSecond bool) (first, second *site) {
	t.Parallel()
	e := harness.New(t)
	names := []string{e.Namespace, e.NewNamespace()}
	older, younger := e.In(min(names[0], names[1])), e.In(max(names[0], names[1]))
	flags := []string{"--ingress-class=signalbox,nginx", "--enable-ssl-passthrough", "--host-hold=0s"}
	if trustSecond {
		flags = append(flags, "--trusted-namespaces="+younger.Namespace)
	}
	web, other := older.Backend("web"), younger.Backend("other")
	m := e.StartManager(flags...)
	return &site{older, m, web}, &site{younger, m, other}
}

var fromOther = traffic.From("other")

func (s *site) certificateOf(host string) []string {
	s.T.Helper()
	conn, err := tls.Dial("tcp", s.HTTPS, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	require.NoError(s.T, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].DNSNames
}

func TestAnotherNamespaceAddsNothingToAHost(t *testing.T) {
	owner, intruder := tenants(t, false)
	shop := owner.serve("shop", "/", "web", annotations{"server-alias": "store.test"})
	intruder.Create(certs.SelfSigned("shop.test", "theirs.test").Secret("theirs"))
	for name, c := range map[string]struct {
		path string
		with annotations
	}{
		"path":        {"/mine", nil},
		"canary":      {"/", annotations{"canary": "true", "canary-weight": "100"}},
		"snippet":     {"/mine", annotations{"server-snippet": "lua_code_cache off;"}},
		"ciphers":     {"/mine", annotations{"ssl-ciphers": "NONE"}},
		"passthrough": {"/", annotations{"ssl-passthrough": "true"}},
		"client-ca":   {"/mine", annotations{"auth-tls-secret": "absent"}},
	} {
		added := intruder.serve(name, c.path, "other", c.with, onHost("shop.test"), func(i *netv1.Ingress) {
			i.Spec.TLS = []netv1.IngressTLS{{SecretName: "theirs"}}
		})
		intruder.AwaitWarning(added, "HostTaken", "add "+intruder.Namespace+" to --trusted-namespaces")
	}
	intruder.AwaitWarning(intruder.serve("store", "/", "other", nil), "HostTaken")
	intruder.AwaitWarning(intruder.serve("alias", "/", "other", annotations{"server-alias": "store.test"}), "HostTaken")
	for _, url := range []string{"http://shop.test/", "https://shop.test/mine", "http://store.test/"} {
		owner.Expect(url, fromWeb)
	}
	assert.NotContains(t, owner.certificateOf("shop.test"), "theirs.test")

	// The host passes on with its last claimant.
	owner.Delete(shop)
	owner.Await("http://shop.test/mine", closed)
	owner.Await("http://store.test/", fromOther)
}

func TestWildcardsCrossNoNamespace(t *testing.T) {
	owner, intruder := tenants(t, false)
	owner.serve("app", "/app", "web", nil, onHost("app.one.test"))
	intruder.Create(certs.SelfSigned("*.one.test").Secret("wide"))
	wide := intruder.serve("wide", "/", "other", nil, onHost("*.one.test"), func(i *netv1.Ingress) {
		i.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{"*.one.test"}, SecretName: "wide"}}
	})
	owner.Expect("http://free.one.test/", fromOther)
	owner.Expect("http://app.one.test/elsewhere", missing)
	assert.Contains(t, owner.certificateOf("free.one.test"), "*.one.test")
	assert.NotContains(t, owner.certificateOf("app.one.test"), "*.one.test")

	intruder.Delete(wide)
	intruder.serve("piped", "/", "other", annotations{"ssl-passthrough": "true"}, onHost("*.one.test"))
	owner.Expect("https://app.one.test/app", fromWeb)

	older := owner.serve("all", "/", "web", nil, onHost("*.two.test"))
	intruder.AwaitWarning(intruder.serve("narrow", "/", "other", nil, onHost("login.two.test")), "HostTaken", "*.two.test")
	owner.Expect("http://login.two.test/", fromWeb)
	owner.Delete(older)
	owner.Await("http://login.two.test/", fromOther)
}

func TestRulesWithoutAHostAreSharedButTakeNoCanary(t *testing.T) {
	owner, intruder := tenants(t, false)
	owner.serve("main", "/", "web", nil, onHost(""))
	intruder.serve("own", "/own", "other", nil, onHost(""))
	intruder.AwaitWarning(intruder.serve("canary", "/", "other", annotations{"canary": "true", "canary-weight": "100"}, onHost("")), "HostTaken")
	owner.Expect("http://any.test/", fromWeb)
	owner.Expect("http://any.test/own", fromOther)
}

func TestATrustedNamespaceSharesHosts(t *testing.T) {
	owner, partner := tenants(t, true)
	owner.serve("shop", "/cart", "web", nil)
	partner.serve("blog", "/blog", "other", nil, onHost("shop.test"))
	partner.serve("rest", "/", "other", nil, onHost("*.test"))
	owner.Expect("http://shop.test/cart", fromWeb)
	owner.Expect("http://shop.test/blog", fromOther)
	owner.Expect("http://shop.test/elsewhere", fromOther)
}
