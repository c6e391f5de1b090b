package policy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/htpasswd"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonInvalidSecret is given for a Secret that lacks what a guard needs.
const ReasonInvalidSecret = "InvalidSecret"

// secret is nil, and the routes are closed, if it cannot be read.
func (r reading) secret(field, name string) *corev1.Secret {
	secret, err := r.in.Secrets.Get(r.Key.Namespace, name)
	if err != nil {
		r.refuse(certs.Explain(err, r.Key.Namespace, name, field, routesClosed))
		return nil
	}
	return secret
}

func (r reading) refuseSecret(field, name, fault, remedy string) {
	r.refuse(report.Refusef(ReasonInvalidSecret, field, "Secret %s/%s %s, so %s", r.Key.Namespace, name, fault, routesClosed).Fix("%s", remedy))
}

// secretValue is empty, and the routes are closed, if there is none.
func (r reading) secretValue(field string, ref v1alpha1.SecretKeyReference, defaultKey string) string {
	secret := r.secret(field, ref.Name)
	if secret == nil {
		return ""
	}
	key := cmp.Or(ref.Key, defaultKey)
	value := strings.TrimSpace(string(secret.Data[key]))
	if value == "" {
		r.refuseSecret(field, ref.Name, "has nothing under the key "+key, "add it, or name another key")
	}
	return value
}

func (r reading) basicAuth(spec *v1alpha1.BasicAuth) *filterspec.BasicAuth {
	const field = "spec.basicAuth.secretRef"
	file := r.secretValue(field, spec.SecretRef, "auth")
	hashes := map[string]string{}
	// A user's first line counts, as in nginx.
	for _, line := range slices.Backward(strings.Split(file, "\n")) {
		user, rest, ok := strings.Cut(strings.TrimSpace(line), ":")
		if ok && !strings.HasPrefix(user, "#") {
			hashes[user], _, _ = strings.Cut(rest, ":")
		}
	}
	listed := len(hashes)
	maps.DeleteFunc(hashes, func(_, hash string) bool { return !htpasswd.Supported(hash) })
	const remedy = "use the output of htpasswd -B"
	if len(hashes) == 0 && file != "" {
		r.refuseSecret(field, spec.SecretRef.Name, "holds no usable password hash", remedy)
	} else if len(hashes) < listed {
		r.Findings.Add(report.Warnf(ReasonInvalidSecret, field, "%d of the hashes are of an unsupported form, so those users cannot sign in", listed-len(hashes)).Fix(remedy))
	}
	return &filterspec.BasicAuth{Realm: routing.HeaderText(spec.Realm), Hashes: hashes}
}

// ownHeader is the canonical name of a header that a guard sets for the backend.
func (r reading) ownHeader(field string, name gatewayv1.HTTPHeaderName) string {
	canonical := http.CanonicalHeaderKey(string(name))
	if routing.IsFraming(canonical) || routing.IsHopByHop(canonical) || canonical == "Host" {
		r.check(field, fmt.Errorf("the header %s cannot be set", canonical))
	}
	return canonical
}

func (r reading) forwardAuth(spec *v1alpha1.ForwardAuth) *filterspec.ExternalAuth {
	const field = "spec.forwardAuth"
	if !strings.HasPrefix(spec.URL, "http://") && !strings.HasPrefix(spec.URL, "https://") {
		r.check(field+".url", errors.New("it is not an http:// or https:// URL"))
	}
	auth := &filterspec.ExternalAuth{
		ID: r.Key.String(), URL: r.template(field+".url", spec.URL), Method: string(spec.Method), SignIn: r.template(field+".signInURL", spec.SignInURL),
	}
	for _, header := range spec.RequestHeaders {
		name := http.CanonicalHeaderKey(string(header.Name))
		if routing.IsFraming(name) {
			r.check(field+".requestHeaders", fmt.Errorf("the header %s cannot be set", name))
		}
		auth.Headers = append(auth.Headers, filterspec.HeaderTemplate{Name: name, Value: r.template(field+".requestHeaders", header.Value)})
	}
	for _, name := range spec.ResponseHeaders {
		auth.ResponseHeaders = append(auth.ResponseHeaders, r.ownHeader(field+".responseHeaders", name))
	}
	return auth
}

func (r reading) apiKey(spec *v1alpha1.APIKey) *filterspec.APIKeys {
	const field = "spec.apiKey.secretName"
	keys := &filterspec.APIKeys{
		Clients: map[[sha256.Size]byte]string{}, QueryParam: spec.QueryParam,
		Header: r.ownHeader("spec.apiKey.header", cmp.Or(spec.Header, "X-API-Key")), ClientHeader: r.ownHeader("spec.apiKey.clientHeader", spec.ClientHeader),
	}
	secret := r.secret(field, string(spec.SecretName))
	if secret == nil {
		return keys
	}
	for _, client := range slices.Sorted(maps.Keys(secret.Data)) {
		key := strings.TrimSpace(string(secret.Data[client]))
		digest := sha256.Sum256([]byte(key))
		if other := keys.Clients[digest]; other != "" {
			r.refuseSecret(field, secret.Name, "gives "+other+" and "+client+" the same key", "give each client its own")
		} else if key != "" {
			keys.Clients[digest] = client
		}
	}
	if len(keys.Clients) == 0 {
		r.refuseSecret(field, secret.Name, "holds no key", "add an entry for each client")
	}
	return keys
}

func claimPath(name v1alpha1.ClaimName) []string {
	if strings.Contains(string(name), "://") {
		return []string{string(name)}
	}
	return strings.Split(string(name), "/")
}

// tokens has what bearer tokens and browsers' sessions have in common.
func (r reading) tokens(field, issuer string, claims *v1alpha1.Claims) *filterspec.OpenIDConnect {
	tokens := &filterspec.OpenIDConnect{
		Source:    filterspec.OpenIDProvider{Issuer: issuer, KeepFor: time.Hour, RefetchEvery: 30 * time.Second},
		VerifyTLS: true, Timeout: 10 * time.Second, CredentialClaim: []string{"sub"},
		Unauthorized: filterspec.Refusal{Message: "Unauthorized"}, Forbidden: filterspec.Refusal{Message: "Forbidden"},
	}
	for _, required := range claims.RequiredClaims {
		isBlank := func(value string) bool { return strings.TrimSpace(value) == "" }
		if len(required.Values) == 0 || slices.ContainsFunc(required.Values, isBlank) {
			r.check(field+".requiredClaims", errors.New("a claim needs values that are not blank"))
		}
		tokens.Require = append(tokens.Require, filterspec.ClaimRequirement{Path: claimPath(required.Claim), AnyOf: required.Values})
	}
	for _, passed := range claims.ClaimHeaders {
		tokens.ClaimHeaders = append(tokens.ClaimHeaders, filterspec.ClaimHeader{Name: r.ownHeader(field+".claimHeaders", passed.Header), Path: claimPath(passed.Claim)})
	}
	return tokens
}

func (r reading) jwt(spec *v1alpha1.JWT) *filterspec.OpenIDConnect {
	if len(spec.Audiences) == 0 {
		r.check("spec.jwt.audiences", errors.New("without an audience, a token for any application would do"))
	}
	tokens := r.tokens("spec.jwt", spec.Issuer, &spec.Claims)
	tokens.Source.Keys, tokens.Source.NoDiscovery = spec.JWKSURL, spec.JWKSURL != ""
	tokens.Expect.Issuers = []string{spec.Issuer}
	tokens.Bearer = &filterspec.BearerToken{InHeader: true, Audiences: spec.Audiences}
	return tokens
}

func (r reading) oidc(spec *v1alpha1.OIDC) *filterspec.OpenIDConnect {
	secret := r.secretValue("spec.oidc.clientSecretRef", spec.ClientSecretRef, "client-secret")
	// Two applications on one host must not overwrite each other's cookies.
	suffix := fmt.Sprintf("%.4x", sha256.Sum256([]byte(spec.Issuer+" "+spec.ClientID)))
	cookie := func(name string) filterspec.SessionCookie {
		return filterspec.SessionCookie{
			Cookie: http.Cookie{Name: name + suffix, Path: "/", Domain: string(spec.CookieDomain), HttpOnly: true, SameSite: http.SameSiteLaxMode},
			Secret: spec.Issuer + " " + secret, SecureAsRequest: true,
		}
	}
	login := &filterspec.Login{
		Client: oauth2.Config{
			ClientID: spec.ClientID, ClientSecret: secret, RedirectURL: spec.RedirectURL, Scopes: spec.Scopes,
			Endpoint: oauth2.Endpoint{AuthStyle: oauth2.AuthStyleInHeader},
		},
		Start: true, Refresh: true, Redirect: true,
		Logout:  filterspec.Logout{Methods: []string{http.MethodGet, http.MethodPost}, PathSuffix: spec.LogoutPath},
		Session: cookie("session-"), Pending: cookie("login-"),
	}
	if !slices.Contains(spec.Scopes, "openid") {
		login.Client.Scopes = slices.Concat([]string{"openid"}, spec.Scopes)
	}
	login.Session.Idling, login.Session.Rolling, login.Session.Absolute = 8*time.Hour, 8*time.Hour, 24*time.Hour
	login.Pending.Rolling, login.Pending.Persistent = 10*time.Minute, true

	tokens := r.tokens("spec.oidc", spec.Issuer, &spec.Claims)
	tokens.Login = login
	if spec.ForwardAccessToken {
		tokens.AccessTokenHeader = filterspec.TokenHeader{Name: "Authorization", Prefix: "Bearer "}
	}
	return tokens
}
