package nginx

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
)

func dnsName(rule *draft.Rule) string {
	if leadsToExternalName(rule) {
		return strings.TrimSuffix(rule.Service.Spec.ExternalName, ".")
	}
	return rule.Ref.Name + "." + rule.Ref.Namespace + ".svc"
}

func (t *translation) backendTLS(s *block.Backend) *routing.BackendTLS {
	if s.TLSSecret.Name == "" {
		return s.AnonymousTLS("")
	}
	security := &routing.BackendTLS{
		ServerName: s.ServerName, SendSNI: s.SendSNI, Verify: s.Verify, MaxDepth: new(s.VerifyDepth),
		MinVersion: slices.Min(s.Versions), MaxVersion: slices.Max(s.Versions), CipherSuites: s.Ciphers,
	}
	secret, err := t.secret(s.TLSSecret)
	if err == nil {
		security.Roots, err = authorities(secret)
	}
	if err == nil && len(secret.Data[corev1.TLSCertKey])+len(secret.Data[corev1.TLSPrivateKeyKey]) > 0 {
		security.Client, err = t.in.Certs.KeyPair(secret.Namespace, secret.Name)
	}
	if err != nil {
		t.Close(certs.Explain(err, s.TLSSecret.Namespace, s.TLSSecret.Name, annotation.Field("proxy-ssl-secret"), reason.RoutesClosed))
	}
	return security
}

func authorities(secret *corev1.Secret) (*routing.Authorities, error) {
	roots, err := certs.ParseAuthorities(secret.Data["ca.crt"])
	if err != nil {
		return nil, fmt.Errorf("needs a ca.crt, but that %w", err)
	}
	lists := secret.Data["ca.crl"]
	for block, rest := pem.Decode(lists); block != nil; block, rest = pem.Decode(rest) {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, errors.New("has a malformed list in ca.crl")
		}
		roots.Revocations = append(roots.Revocations, list)
	}
	if len(lists) > 0 {
		roots.Digest += fmt.Sprintf("%x", sha256.Sum256(lists))
		if roots.Revocations == nil {
			return nil, errors.New("has a ca.crl that is not PEM")
		}
	}
	return roots, nil
}

// applyHostTLS claims the hosts' TLS settings: ssl-ciphers, and those of this Ingress's own server-snippet.
func (t *translation) applyHostTLS() {
	for _, host := range t.hosts() {
		offered := block.ServerTLS{Ciphers: t.Host.Ciphers}
		if server := t.servers[host]; server != nil && server.of.Namespace == t.Namespace && server.of.Name == t.Name {
			b, _ := t.serverBlock(server)
			offered.Versions = b.ServerTLS.Versions
			offered.MaxRequestLine = b.ServerTLS.MaxRequestLine
			if offered.Ciphers == nil {
				offered.Ciphers = b.ServerTLS.Ciphers
			}
		}
		if settings := offered.Settings(); settings != nil && host != "" {
			t.Config.Hosts = append(t.Config.Hosts, routing.HostPolicy{Host: host, Field: annotation.Field("ssl-ciphers"), TLS: settings})
		}
	}
}
