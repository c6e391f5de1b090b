package ingress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func secureIngress(name, host, secret string) *networkingv1.Ingress {
	ingress := harness.Ingress(name, host, "/", "web")
	ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{host}, SecretName: secret}}
	return ingress
}

func presents(certificate *certs.Certificate) traffic.Check {
	return func(r *traffic.Response) error {
		got := r.TLS.PeerCertificates[0]
		return harness.Want(got.Equal(certificate.X509), "got another certificate, for %q", got.Subject.CommonName)
	}
}

func TestCertificateIsChosenBySNI(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	ca := certs.NewCA("test")
	precise, wildcard, fallback := ca.Issue("www.a.test"), ca.Issue("*.a.test"), ca.Issue("fallback.test")
	e.Create(precise.Secret("precise"), wildcard.Secret("wildcard"), fallback.Secret("fallback"),
		secureIngress("precise", "www.a.test", "precise"), secureIngress("wildcard", "*.a.test", "wildcard"))
	m := serve(e, "--default-certificate="+e.Namespace+"/fallback")

	trust := traffic.Trust(ca.Pool())
	m.Expect("https://www.a.test/", traffic.All(presents(precise), traffic.From("web")), trust)
	m.Expect("https://x.a.test/", traffic.All(presents(wildcard), traffic.From("web")), trust)
	m.Expect("https://web.test/", traffic.All(presents(fallback), traffic.From("web")))
	m.Expect("https://unknown.test/", traffic.All(presents(fallback), notFound))
	// Our own class follows the Ingress specification, which has no redirect.
	m.Expect("http://www.a.test/", traffic.From("web"))
}

func TestSecretArrivesLateAndRotates(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	ingress := secureIngress("web", "web.test", "web-tls")
	e.Create(ingress)
	m := e.StartManager()
	selfSigned := m.Expect("https://web.test/", traffic.From("web")).TLS.PeerCertificates[0]
	e.AwaitWarning(ingress, "web-tls")

	first, second := certs.SelfSigned("web.test"), certs.SelfSigned("web.test")
	secret := first.Secret("web-tls")
	e.Create(secret)
	m.Await("https://web.test/", presents(first))

	e.Update(secret, func() { secret.Data = second.Secret("").Data })
	m.Await("https://web.test/", presents(second))

	e.Delete(secret)
	m.Await("https://web.test/", presents(&certs.Certificate{X509: selfSigned}))
}

func TestBrokenCertificateHurtsOnlyItsIngress(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	good, mismatched := certs.SelfSigned("good.test"), certs.SelfSigned("broken.test")
	mismatched.KeyPEM = certs.SelfSigned("broken.test").KeyPEM
	broken := secureIngress("broken", "broken.test", "wrong-key")
	e.Create(good.Secret("good"), mismatched.Secret("wrong-key"), secureIngress("good", "good.test", "good"), broken)
	m := e.StartManager("--zap-log-level=debug")

	event := e.AwaitWarning(broken, "wrong-key", "spec.tls[0]")
	m.Expect("https://good.test/", traffic.All(presents(good), traffic.From("web")))
	assert.Error(t, presents(mismatched)(m.Expect("https://broken.test/", traffic.From("web"))))

	keyMaterial := string(mismatched.KeyPEM[80:90])
	assert.NotContains(t, event.Message, keyMaterial)
	assert.NotContains(t, m.Log(), keyMaterial)
}
