//go:build peers

package peers

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// These are in testdata/dex.yaml.
const (
	issuer         = "https://login.test"
	clientSecret   = "a-secret-for-tests"
	user, password = "ann@shop.test", "password"
)

// firstPage has an escape and two parameters, which a sign-in must not lose.
const firstPage = "https://shop.test/orders/a%20b?page=2&sort=new"

// provider is the Dex at DEX_URL, with counts of what it is asked.
type provider struct {
	dex                http.Handler
	signIns, refreshes atomic.Int64
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		// Dumping leaves the body readable.
		text, _ := httputil.DumpRequest(r, true)
		if strings.Contains(string(text), "grant_type=refresh_token") {
			p.refreshes.Add(1)
		} else {
			p.signIns.Add(1)
		}
	}
	p.dex.ServeHTTP(w, r)
}

// site is shop.test, whose pages say who the caller is, and login.test.
type site struct {
	*harness.Env
	provider *provider
	manager  *harness.Manager
	browser  *browser
	ca       *certs.Certificate
}

func newSite(t *testing.T) *site {
	target, err := url.Parse(setting(t, "DEX_URL"))
	require.NoError(t, err)
	s := &site{Env: harness.New(t), provider: &provider{dex: httputil.NewSingleHostReverseProxy(target)}, ca: certs.NewCA("ca")}
	s.BackendFunc("dex", s.provider.ServeHTTP)
	s.BackendFunc("web", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		_, _ = fmt.Fprintf(w, "Hello, %s", r.Header.Get("X-Auth-Request-Email"))
	})
	s.Create(s.ca.Issue("login.test", "shop.test").Secret("tls"), newIngress("login", "login.test", "/", "dex", nil))
	return s
}

func newIngress(name, host, path, service string, annotations map[string]string) *networkingv1.Ingress {
	ingress := harness.Ingress(name, host, path, service)
	ingress.Annotations = annotations
	ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{host}, SecretName: "tls"}}
	return ingress
}

func (s *site) start(flags ...string) {
	s.manager = s.StartManager(append(flags, "--suites=ingress,kong", "--ingress-class=signalbox,kong,nginx")...)
	s.manager.Await(issuer+"/keys", traffic.Status(http.StatusOK))
	s.manager.Await(firstPage, traffic.Status(http.StatusFound))
	s.browser = newBrowser(s.Env, s.manager.HTTPS)
}

func (s *site) awaitPasswordForm() {
	s.T.Helper()
	s.browser.awaitPage("the provider's form", func(p page) bool { return strings.HasPrefix(p.URL, issuer) && strings.Contains(p.Text, "Password") })
}

func (s *site) signIn() {
	s.T.Helper()
	s.browser.open(firstPage)
	s.awaitPasswordForm()
	s.browser.typeInto("#login", user)
	s.browser.typeInto("#password", password)
	s.browser.click("#submit-login")
	landed := s.browser.awaitPage("the shop", func(p page) bool { return p.Text == "Hello, "+user })
	assert.Equal(s.T, firstPage, landed.URL)
}

// staySignedIn sends requests, so many at once, until the tokens have been refreshed twice.
// Dex rotates refresh tokens, so the second works only if the browser got the cookie of the first.
func (s *site) staySignedIn(atOnce int) {
	s.T.Helper()
	fetchAll := fmt.Sprintf(`Promise.all(Array.from({length: %d}, (_, i) => fetch("/" + i, {redirect: "manual"}).then(r => r.text())))`, atOnce)
	s.Await("two refreshes", func() error {
		var texts []string
		require.NoError(s.T, s.browser.evaluate(fetchAll, &texts))
		require.Len(s.T, texts, atOnce)
		for _, text := range texts {
			require.Equal(s.T, "Hello, "+user, text)
		}
		time.Sleep(200 * time.Millisecond)
		return harness.Want(s.provider.refreshes.Load() >= 2, "there have been %d", s.provider.refreshes.Load())
	})
	s.browser.open(firstPage)
	s.browser.awaitPage("the shop", func(p page) bool { return p.Text == "Hello, "+user })
	assert.EqualValues(s.T, 1, s.provider.signIns.Load())
}

func TestSignInWithThePlugin(t *testing.T) {
	s := newSite(t)
	// The proxy reaches the issuer as the browser does, by its name and over TLS.
	security := &tls.Config{Certificates: []tls.Certificate{s.ca.Issue("login.test").TLS}}
	s.Network.SetName("login.test", s.Network.NewPod("login").ServeTLS(443, s.provider, security).IP)
	roots := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(roots, s.ca.CertPEM, 0o600))
	s.Apply(`
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata: {name: sign-in}
plugin: openid-connect
config:
  issuer: ` + issuer + `
  client_id: [shop]
  client_secret: [` + clientSecret + `]
  scopes: [openid, email, offline_access]
  redirect_uri: [https://shop.test/callback]
  upstream_headers: [{header: X-Auth-Request-Email, path: [email]}]
  logout_uri_suffix: /logout
  logout_methods: [GET]
  logout_redirect_uri: [https://shop.test/goodbye]`)
	shop := newIngress("shop", "shop.test", "/", "web", map[string]string{"konghq.com/plugins": "sign-in"})
	shop.Spec.IngressClassName = new("kong")
	s.Create(shop, newIngress("goodbye", "shop.test", "/goodbye", "web", nil))
	s.start("--auth-ca-file=" + roots)

	s.signIn()
	s.staySignedIn(6)

	s.browser.open("https://shop.test/logout")
	s.browser.awaitPage("the page after a sign-out", func(p page) bool { return p.URL == "https://shop.test/goodbye" })
	s.browser.open(firstPage)
	s.awaitPasswordForm()
}

func TestSignInThroughOAuth2Proxy(t *testing.T) {
	s := newSite(t)
	// A process of this machine reaches no pod, so it gets the provider on loopback.
	direct := httptest.NewServer(s.provider)
	defer direct.Close()
	address := servers.FreeAddress(t)
	start(t, exec.Command(setting(t, "OAUTH2_PROXY"),
		"--http-address="+address, "--reverse-proxy", "--upstream=static://202", "--set-xauthrequest", "--skip-provider-button", "--email-domain=*",
		"--provider=oidc", "--oidc-issuer-url="+issuer, "--client-id=shop", "--client-secret="+clientSecret, "--scope=openid email offline_access",
		"--skip-oidc-discovery", "--login-url="+issuer+"/auth", "--redeem-url="+direct.URL+"/token", "--oidc-jwks-url="+direct.URL+"/keys",
		"--redirect-url=https://shop.test/oauth2/callback", "--prompt=login", "--code-challenge-method=S256",
		"--cookie-secret=0123456789abcdef0123456789abcdef", "--cookie-refresh=3s"))
	awaitListening(s.Env, address)
	pod := s.Network.NewPod("oauth2-proxy").ServeTCP(pods.Port, func(conn net.Conn) { relay(conn, address) })
	s.Expose(pods.NewService(s.Namespace, "oauth2-proxy"), pod)

	const prefix = "nginx.ingress.kubernetes.io/"
	shop := newIngress("shop", "shop.test", "/", "web", map[string]string{
		prefix + "auth-url":              "http://" + pod.Address(pods.Port) + "/oauth2/auth",
		prefix + "auth-signin":           "https://$host/oauth2/start?rd=$escaped_request_uri",
		prefix + "auth-response-headers": "X-Auth-Request-Email",
	})
	signIn := newIngress("oauth2", "shop.test", "/oauth2", "oauth2-proxy", nil)
	shop.Spec.IngressClassName, signIn.Spec.IngressClassName = new("nginx"), new("nginx")
	s.Create(shop, signIn)
	s.start()

	s.signIn()
	// With sessions in cookies, oauth2-proxy itself lets concurrent requests each spend the refresh token.
	s.staySignedIn(1)

	s.browser.open("https://shop.test/oauth2/sign_out?rd=/orders")
	s.awaitPasswordForm()
}
