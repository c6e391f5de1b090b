package ingress

import (
	"fmt"
	"slices"
	"strings"

	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonCertificateMismatch is given for a certificate that does not cover its host.
const ReasonCertificateMismatch = "CertificateMismatch"

// addCertificates gives each host the entry that lists it, or else one whose certificate covers it.
func (t *translation) addCertificates(entries []netv1.IngressTLS, ruleHosts []string) {
	if len(entries) == 0 {
		return
	}
	listed := map[string]bool{}
	loaded := make([]routing.Certificate, len(entries))
	for i, entry := range entries {
		field := fmt.Sprintf("spec.tls[%d]", i)
		loaded[i] = routing.Certificate{Field: field, KeyPair: t.keyPair(entry.SecretName, field+".secretName")}
		for _, host := range entry.Hosts {
			host = strings.ToLower(host)
			if host != "" && !listed[host] {
				listed[host] = true
				t.addCertificate(loaded[i], host)
			}
		}
	}
	for _, host := range ruleHosts {
		if host == "" || listed[host] {
			continue
		}
		if at := slices.IndexFunc(loaded, func(c routing.Certificate) bool { return c.KeyPair != nil && certs.Covers(c.KeyPair.TLS.Leaf, host) }); at >= 0 {
			t.addCertificate(loaded[at], host)
		} else if t.Policy.Dialect != routing.Kong {
			// To ingress-nginx any tls section means TLS for all the hosts, so they redirect whatever became of a Secret.
			t.addCertificate(routing.Certificate{Field: "spec.tls"}, host)
		}
	}
}

func (t *translation) keyPair(secret, field string) *routing.KeyPair {
	if secret == "" {
		return nil
	}
	pair, err := t.in.Certs.KeyPair(t.Namespace, secret)
	if err != nil {
		t.Config.Findings.Add(certs.Explain(err, t.Namespace, secret, field, "its hosts get the default certificate"))
	}
	return pair
}

func (t *translation) addCertificate(certificate routing.Certificate, host string) {
	// Kong presents whatever certificate an entry names.
	if pair := certificate.KeyPair; pair != nil && !certs.Covers(pair.TLS.Leaf, host) {
		outcome := "clients will refuse it"
		if t.Policy.Dialect != routing.Kong {
			certificate.KeyPair, outcome = nil, "that host gets the default certificate"
		}
		t.Config.Findings.Add(report.Warnf(ReasonCertificateMismatch, certificate.Field, "the certificate in %s is not for %s, so %s", pair.Source.ID, host, outcome).
			Fix("issue one that names the host"))
	}
	certificate.Host = host
	t.Config.Certificates = append(t.Config.Certificates, certificate)
}
