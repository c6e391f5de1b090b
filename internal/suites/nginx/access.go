package nginx

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

func either(newer, older []netip.Prefix) []netip.Prefix {
	if newer != nil {
		return newer
	}
	return older
}

func (t *translation) configureAccess(l *location) {
	s := &t.Access
	b := l.Block
	if s.Deny != nil {
		b.Access.Add(b)
		b.AlwaysDeny = append(slices.Clip(b.AlwaysDeny), &filterspec.AddressList{Deny: s.Deny})
	}
	if allow := either(s.Allow, s.OlderAllow); allow != nil {
		for _, prefix := range allow {
			b.Access.Add(b, filterspec.AddressRule{Range: prefix, Allow: true})
		}
		b.Access.Add(b, filterspec.AddressRule{})
	}
	if t.has("satisfy") {
		b.SatisfyAny = s.Satisfy == "any"
	}
	t.addLimits(b)
	// Both are read even for an exempt path, so that their faults are reported.
	password := t.passwordFilter()
	external := t.externalAuth()
	if l.noAuth {
		return
	}
	if password != nil {
		b.Add(block.PhaseAuthentication, password)
	}
	if external != nil {
		b.Add(block.PhaseAuthentication, external)
		b.AlreadySet = slices.Concat(b.AlreadySet, external.ResponseHeaders)
		// ingress-nginx has lines of both kinds there, so the server's own are not inherited.
		b.Response.Added.Add(b)
		b.AuthAssigns.Add(b)
		if external.SignIn != nil {
			b.ErrorPages.Add(b)
		}
	}
}

func (t *translation) passwordFilter() routing.Filter {
	switch s := &t.Access; {
	case s.AuthType == "digest" && s.Secret.Name != "":
		return &filterspec.DigestAuth{Realm: s.Realm, Hashes: t.passwords()}
	case s.AuthType != "" && s.Secret.Name != "":
		return &filterspec.BasicAuth{Realm: s.Realm, Hashes: t.passwords()}
	case t.has("auth-type") && !t.has("auth-secret"):
		t.invalid("auth-type", "name a Secret in auth-secret", "no auth-secret holds the passwords")
	case t.has("auth-secret") && !t.has("auth-type"):
		t.invalid("auth-secret", "set auth-type to basic", "no auth-type says how to use this")
	}
	return nil
}

// externalAuth is the Ingress's own, or else the cluster's, or nil.
func (t *translation) externalAuth() *filterspec.ExternalAuth {
	if t.has("auth-url") {
		return t.externalAuthFrom(&t.Settings, t.snippetRejecter("auth-snippet"))
	}
	t.ignored("auth-url", "auth-method", "auth-signin", "auth-cache-key", "auth-snippet", "auth-proxy-set-headers")
	s := &t.Access
	usesGlobal := s.GlobalAuth && t.cluster.Auth.Access.External.URL != nil
	snippetMayAsk := len(t.servers)+len(t.Snippets.Location) > 0
	if s.External.ResponseHeaders != nil && !usesGlobal && !snippetMayAsk {
		t.invalid("auth-response-headers", "set auth-url, or remove this", "no auth-url sets these headers, and clients could forge them")
	}
	if s.GlobalAuth && t.has("enable-global-auth") && !t.cluster.Exists {
		t.invalid("enable-global-auth", "name ingress-nginx's ConfigMap in --configmap, or set auth-url", "no ConfigMap says whom to ask")
	}
	if !usesGlobal {
		return nil
	}
	return t.externalAuthFrom(&t.cluster.Auth, t.clusterRejecter("global-auth-snippet"))
}

func (t *translation) externalAuthFrom(from *annotation.Settings, onSnippetFault func(error)) *filterspec.ExternalAuth {
	if from.Access.External.URL == nil {
		return nil
	}
	external := new(from.Access.External)
	if t.inNginxClass() {
		external.Subrequest = filterspec.IngressNginxSubrequest
	}
	asking := &block.Block{Variables: &t.Variables}
	if name := from.Access.ExternalHeaders; name.Name != "" {
		for key, text := range t.ownConfigMap("auth-proxy-set-headers", name) {
			if err := snippet.SetProxyHeader(asking, key, text); err != nil {
				t.invalid("auth-proxy-set-headers", "correct the ConfigMap", "an entry %v", err)
			}
		}
	}
	if _, err := snippet.AuthSnippet(asking, external, from.Snippets.Auth, ""); err != nil {
		onSnippetFault(err)
	}
	// Cached answers are dropped when any setting that they rest on changes.
	external.ID = fmt.Sprintf("%s/%s/%x", t.Namespace, t.Name, sha256.Sum256(fmt.Append(nil, *external)))
	return external
}
