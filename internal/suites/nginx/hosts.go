package nginx

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// closeHosts makes every route of the Ingress's hosts answer 503, whichever object made it.
func (t *translation) closeHosts(finding report.Finding) {
	t.Close(finding)
	for _, host := range t.hosts() {
		t.Config.Hosts = append(t.Config.Hosts, routing.HostPolicy{Host: host, Field: finding.Field, Closed: finding.String()})
	}
}

func (t *translation) applyClientAuth() {
	s := &t.Host
	if s.CASecret.Name == "" {
		wantsCertificate := s.VerifyClient != "off" || s.Subject != nil
		for _, name := range []string{"auth-tls-verify-client", "auth-tls-match-cn"} {
			if wantsCertificate && t.has(name) && !t.has("auth-tls-secret") {
				t.invalid(name, "name a Secret in auth-tls-secret", "no auth-tls-secret holds a CA to check certificates against")
			}
		}
		return
	}
	if s.VerifyClient == "off" {
		if s.Subject != nil {
			t.invalid("auth-tls-match-cn", "remove it, or turn auth-tls-verify-client on", "no certificate is asked for, and so none can match")
		}
		return
	}
	auth := &routing.ClientAuth{
		MaxDepth: new(s.VerifyDepth), Subject: s.Subject, ErrorPage: s.ErrorPage, PassCertificate: s.PassCertificate,
	}
	switch s.VerifyClient {
	case "optional":
		auth.Mode = routing.RefuseInvalidCertificate
	case "optional_no_ca":
		auth.Mode = routing.AdmitAnyCertificate
	}
	secret, err := t.secret(s.CASecret)
	if err == nil {
		auth.Roots, err = authorities(secret)
	}
	if err != nil {
		t.closeHosts(certs.Explain(err, s.CASecret.Namespace, s.CASecret.Name, annotation.Field("auth-tls-secret"), reason.HostsClosed))
		return
	}
	auth.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d %q %q %t",
		auth.Roots.Digest, s.VerifyClient, s.VerifyDepth, t.Annotations[Prefix+"auth-tls-match-cn"], s.ErrorPage, s.PassCertificate)))
	t.Policy.HostGuard = auth.ID
	for _, host := range t.hosts() {
		t.Config.Hosts = append(t.Config.Hosts, routing.HostPolicy{Host: host, Field: annotation.Field("auth-tls-secret"), ClientAuth: auth})
	}
}

func (t *translation) applyPassthrough() {
	if !t.Host.Passthrough {
		return
	}
	const name = "ssl-passthrough"
	if !t.in.Settings.Passthrough {
		t.ignored("the flag --enable-ssl-passthrough", name)
		return
	}
	for _, guard := range []string{"allowlist-source-range", "whitelist-source-range", "denylist-source-range", "auth-type", "auth-url", "auth-tls-secret", "limit-rps", "limit-rpm", "limit-connections", "configuration-snippet", "server-snippet"} {
		if t.has(guard) {
			t.invalid(name, "remove one of the two", "passthrough would bypass %s", guard)
		}
	}
	if t.cluster.RestrictsClients() {
		t.invalid(name, "remove one of the two", "passthrough would bypass the guards in the controller's ConfigMap")
	} else if len(t.cluster.Blocked) > 0 {
		t.Config.Findings.Add(report.Notef(reason.IgnoredAnnotation, annotation.Field(name), "block-user-agents and block-referers cannot see inside TLS that is passed through, as in ingress-nginx"))
	}
	if t.Annotations["konghq.com/plugins"] != "" {
		t.invalid(name, "remove one of the two", "passthrough would bypass konghq.com/plugins")
	}
	for _, host := range t.hosts() {
		at := slices.IndexFunc(t.Rules, func(rule draft.Rule) bool {
			return rule.Host == host && !rule.Implicit && (rule.Path == "/" || rule.Path == "")
		})
		if host == "" || at < 0 {
			t.invalid(name, "give each rule a host and the path /", "passthrough has no backend for host %q", host)
			continue
		}
		target := t.Rules[at].Backends[0]
		target.TLS = nil
		target.Balancing = nil
		t.Config.Streams = append(t.Config.Streams, routing.Stream{
			Host: host, Field: annotation.Field(name), Closed: t.Rules[at].Closed, Backends: []routing.Backend{target}, Timeouts: t.Backend.Timeouts,
		})
	}
}

func (t *translation) applyHostNames() {
	hosts := t.hosts()
	aliases := t.Host.Aliases
	t.addAppRoot(hosts)
	for _, host := range hosts {
		if host == "" || host[0] == '*' {
			continue
		}
		// An alias can lead to only one host.
		policy := routing.HostPolicy{Host: host, Field: annotation.Field("server-alias"), Aliases: aliases}
		aliases = nil
		if t.Host.RedirectTwin {
			policy.RedirectFrom = twinOf(host)
			policy.RedirectStatus = t.cluster.RedirectCode
		}
		if policy.Aliases != nil || policy.RedirectFrom != "" {
			t.Config.Hosts = append(t.Config.Hosts, policy)
			t.shareCertificate(host, append(slices.Clip(policy.Aliases), policy.RedirectFrom))
		}
	}
	if aliases != nil {
		t.ignored("a rule whose host is no wildcard", "server-alias")
	}
}

// shareCertificate gives the host's certificate, and so its redirect to HTTPS, to the other names that it covers.
func (t *translation) shareCertificate(host string, names []string) {
	at := slices.IndexFunc(t.Config.Certificates, func(c routing.Certificate) bool { return c.Host == host && c.KeyPair != nil })
	if at < 0 {
		return
	}
	shared := t.Config.Certificates[at]
	for _, name := range names {
		hasOwn := slices.ContainsFunc(t.Config.Certificates, func(c routing.Certificate) bool { return c.Host == name })
		if name != "" && !hasOwn && certs.Covers(shared.KeyPair.TLS.Leaf, name) {
			shared.Host = name
			t.Config.Certificates = append(t.Config.Certificates, shared)
		}
	}
}

// twinOf adds "www." to a host, or takes it off.
func twinOf(host string) string {
	if bare, hasWWW := strings.CutPrefix(host, "www."); hasWWW {
		return bare
	}
	return "www." + host
}
