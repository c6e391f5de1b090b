package proxy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

const publicIssuer = "https://login.test/realm"

// identityProvider stands in for one, and holds its client to the code flow's rules.
type identityProvider struct {
	t        *testing.T
	address  string
	fetches  atomic.Int64
	keysDown atomic.Bool

	mu        sync.Mutex
	key       *ecdsa.PrivateKey
	keyID     string
	codes     map[string]url.Values
	refreshes map[string]bool
	// changes go into the next ID tokens, and lifetime is that of access tokens, in seconds.
	changes  jwt.MapClaims
	lifetime int
}

func newIdentityProvider(t *testing.T, r *rig) *identityProvider {
	p := &identityProvider{t: t, codes: map[string]url.Values{}, refreshes: map[string]bool{}, lifetime: 300}
	p.rotate()
	p.address = r.pod(p.serve)
	return p
}

func (p *identityProvider) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *identityProvider) rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(p.t, err)
	p.change(func() { p.key, p.keyID = key, rand.Text() })
}

// sign adds the usual claims, and leaves out those that are nil.
func (p *identityProvider) sign(changes ...jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": publicIssuer, "sub": "ada-sub", "aud": "api", "exp": time.Now().Add(time.Hour).Unix()}
	for _, change := range changes {
		maps.Copy(claims, change)
	}
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["kid"] = p.keyID
	text, err := token.SignedString(p.key)
	assert.NoError(p.t, err)
	return text
}

func (p *identityProvider) bearer(claims jwt.MapClaims) string {
	return "Authorization: Bearer " + p.sign(claims)
}

func (p *identityProvider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	var document any
	switch base := "http://" + r.Host; r.URL.Path {
	case "/.well-known/openid-configuration":
		document = map[string]string{
			"issuer": publicIssuer, "jwks_uri": base + "/keys", "token_endpoint": base + "/token",
			"authorization_endpoint": publicIssuer + "/auth", "end_session_endpoint": publicIssuer + "/logout",
		}
	case "/keys":
		p.fetches.Add(1)
		if p.keysDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		point, _ := p.key.PublicKey.Bytes()
		encode := base64.RawURLEncoding.EncodeToString
		document = map[string]any{"keys": []any{map[string]string{"kty": "EC", "crv": "P-256", "kid": p.keyID, "x": encode(point[1:33]), "y": encode(point[33:])}}}
	default:
		if document = p.issue(r); document == nil {
			w.WriteHeader(http.StatusBadRequest)
			document = map[string]string{"error": "invalid_grant"}
		}
	}
	_ = json.NewEncoder(w).Encode(document)
}

func (p *identityProvider) issue(r *http.Request) any {
	asked, refresh, proof := p.codes[r.FormValue("code")], r.FormValue("refresh_token"), sha256.Sum256([]byte(r.FormValue("code_verifier")))
	valid := p.refreshes[refresh] || asked.Get("redirect_uri") == r.FormValue("redirect_uri") && asked.Get("code_challenge") == base64.RawURLEncoding.EncodeToString(proof[:])
	delete(p.codes, r.FormValue("code"))
	delete(p.refreshes, refresh)
	if id, secret, _ := r.BasicAuth(); id != "shop" || secret != "hush" || !valid {
		return nil
	}
	refresh = rand.Text()
	p.refreshes[refresh] = true
	return map[string]any{
		"token_type": "Bearer", "access_token": "opaque-" + rand.Text(), "expires_in": p.lifetime, "refresh_token": refresh,
		"id_token": p.sign(jwt.MapClaims{"aud": "shop", "nonce": asked.Get("nonce"), "email": "ada@example.test"}, p.changes),
	}
}

// approve plays the user's visit, and returns the URL to which the browser is sent back.
func (p *identityProvider) approve(redirect reply) string {
	p.t.Helper()
	location, err := url.Parse(redirect.Header.Get("Location"))
	require.NoError(p.t, err)
	asked, code := location.Query(), rand.Text()
	require.Equal(p.t, []string{"/realm/auth", "code", "shop", "S256"}, []string{location.Path, asked.Get("response_type"), asked.Get("client_id"), asked.Get("code_challenge_method")})
	require.Contains(p.t, asked.Get("scope"), "openid")
	p.change(func() { p.codes[code] = asked })
	return asked.Get("redirect_uri") + "?code=" + code + "&state=" + asked.Get("state")
}

func (p *identityProvider) plugin(more string) routing.Plugin {
	if !strings.Contains(more, "client_id") && !strings.Contains(more, "audience") {
		more += `,"audience_required":["api"]`
	}
	return named("openid-connect", `{"issuer":"http://`+p.address+`/.well-known/openid-configuration"`+more+`}`)
}

func TestOpenIDBearerTokens(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(`,"audience_required":["api"],"scopes_required":["read write","admin"],"upstream_headers_claims":["email"],"upstream_headers_names":["X-Email"],"run_on_preflight":false`))
	missing := r.get("/")
	assert.Equal(t, []string{"401 Unauthorized", `Bearer realm="10.0.0.1"`}, []string{missing.message(), missing.Header.Get("WWW-Authenticate")})
	admin := jwt.MapClaims{"scope": "admin"}
	for _, c := range []struct {
		claims jwt.MapClaims
		want   int
	}{
		{nil, 200}, {jwt.MapClaims{"scope": "write read"}, 200}, {jwt.MapClaims{"scope": []string{"admin"}, "aud": []string{"other", "api"}}, 200},
		{jwt.MapClaims{"scope": "read"}, 403}, {jwt.MapClaims{"scope": nil}, 403}, {jwt.MapClaims{"aud": "other"}, 403},
		{jwt.MapClaims{"iss": "https://other.test"}, 401}, {jwt.MapClaims{"exp": time.Now().Unix() - 5}, 401}, {jwt.MapClaims{"exp": nil}, 401},
		{jwt.MapClaims{"nbf": time.Now().Unix() + 120}, 401},
	} {
		assert.Equal(t, c.want, r.get("/", "Authorization: Bearer "+p.sign(admin, c.claims)).Status, c.claims)
	}
	for method, key := range map[jwt.SigningMethod]any{jwt.SigningMethodNone: jwt.UnsafeAllowNoneSignatureType, jwt.SigningMethodHS256: []byte("guess")} {
		token, _ := jwt.NewWithClaims(method, jwt.MapClaims{"iss": publicIssuer, "aud": "api", "scope": "admin", "exp": time.Now().Unix() + 60}).SignedString(key)
		assert.Contains(t, r.get("/", "Authorization: Bearer "+token).Header.Get("WWW-Authenticate"), `, error="invalid_token"`)
	}
	token := p.sign(admin, jwt.MapClaims{"email": "a@b\r\nX: y"})
	header := r.get("/?access_token=" + token).seen().Header
	assert.Subset(t, header, http.Header{"Authorization": {"Bearer " + token}, "X-Credential-Identifier": {"ada-sub"}, "X-Email": {"a@b%0D%0AX: y"}})
	assert.NotContains(t, r.get("/", p.bearer(admin), "X-Email: forged").seen().Header, "X-Email")
	assert.NotContains(t, r.do(http.MethodOptions, "/", nil, "X-Email: forged").seen().Header, "X-Email")
}

func TestOpenIDKeyRotation(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(`,"rediscovery_lifetime":3600`))
	old := p.bearer(nil)
	assert.Equal(t, 200, r.get("/", old).Status)
	p.rotate()
	require.Eventually(t, func() bool { return r.get("/", p.bearer(nil)).Status == 200 }, patience, tick)
	for range 20 {
		assert.Equal(t, 401, r.get("/", old).Status)
	}
	assert.Equal(t, int64(2), p.fetches.Load(), "unknown keys do not flood the provider")

	r.plugged(p.plugin(`,"cache_ttl":1`))
	withdrawn := p.bearer(nil)
	assert.Equal(t, 200, r.get("/", withdrawn).Status)
	p.rotate()
	require.Eventually(t, func() bool { return r.get("/", withdrawn).Status == 401 }, patience, 50*time.Millisecond)
}

func TestOpenIDConsumersAndGroups(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	ada := consumer("ada")
	ada.Consumer.CustomID = "ada-sub"
	r.put("ada", ada)
	r.plugged(p.plugin(`,"consumer_claim":["sub"]`))
	assert.Equal(t, "ada", r.get("/", p.bearer(nil)).seen().Header.Get("X-Consumer-Username"))
	assert.Equal(t, "403 Forbidden", r.get("/", p.bearer(jwt.MapClaims{"sub": "ada-id"})).message())

	r.plugged(p.plugin(`,"authenticated_groups_claim":["realm","roles"]`), named("acl", `{"allow":["staff"]}`), named("rate-limiting", `{"year":1}`))
	staff := func(name string) string {
		return p.bearer(jwt.MapClaims{"sub": name, "realm": map[string]any{"roles": []string{"a", "staff"}}})
	}
	assert.Equal(t, "a, staff", r.get("/", staff("x")).seen().Header.Get("X-Authenticated-Groups"))
	assert.Equal(t, []int{429, 200, 403}, []int{r.get("/", staff("x")).Status, r.get("/", staff("y")).Status, r.get("/", p.bearer(nil)).Status})
}

const codeFlow = `,"client_id":["shop"],"client_secret":["hush"],"upstream_headers_claims":["email"],"upstream_headers_names":["X-Email"]`

func TestOpenIDCodeFlow(t *testing.T) {
	r, other := newRig(t), newRig(t)
	p := newIdentityProvider(t, r)
	other.pod(p.serve)
	r.plugged(p.plugin(codeFlow))
	other.plugged(p.plugin(codeFlow + `,"logout_uri_suffix":"/logout","logout_redirect_uri":["https://app.test/bye"]`))
	// A large token takes several cookies.
	p.change(func() { p.changes = jwt.MapClaims{"padding": strings.Repeat("x", 5000)} })

	started := r.get("/page?a=b")
	assert.Regexp(t, `^authorization_[A-Z2-7]{8}=[\w-]+; Path=/; Max-Age=(599|600); HttpOnly; SameSite=Lax$`, started.Header.Get("Set-Cookie"))
	assert.Contains(t, r.get("https://app.test/").Header.Get("Set-Cookie"), "Secure")
	callback := p.approve(started)
	assert.Equal(t, 401, r.get(callback).Status, "another browser cannot finish the login")
	assert.Equal(t, 401, r.get(callback, r.get("/").cookies()).Status)

	finished := other.get(callback, started.cookies())
	assert.Equal(t, "/page?a=b", finished.seen().URI)
	session := finished.cookies()
	assert.Contains(t, session, "; session2=")
	assert.Equal(t, 401, r.get(callback, started.cookies()).Status, "a code works once")

	header := r.get("/?code=1&state=CA", session+"; own=1").seen().Header
	assert.Equal(t, []string{"ada@example.test", "own=1"}, []string{header.Get("X-Email"), header.Get("Cookie")})
	assert.Contains(t, header.Get("Authorization"), "Bearer opaque-")

	r.plugged(p.plugin(codeFlow + `,"scopes_required":["admin"]`))
	assert.Equal(t, 403, r.get("/", session).Status, "a session meets each route's own requirements")

	out := other.post("/logout", "", session)
	assert.Regexp(t, `^`+publicIssuer+`/logout\?client_id=shop&id_token_hint=.+&post_logout_redirect_uri=https%3A%2F%2Fapp.test%2Fbye$`, out.Header.Get("Location"))
	assert.Equal(t, []any{3, "Cookie: "}, []any{len(out.Header["Set-Cookie"]), out.cookies()})
}

func TestOpenIDLoginChecksTheIDTokenAndRefreshes(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(codeFlow + `,"redirect_uri":["http://app.test/callback"]`))
	login := func(target string) reply {
		started := r.get(target)
		return r.get(p.approve(started), started.cookies())
	}
	for _, changes := range []jwt.MapClaims{{"nonce": "other"}, {"aud": "other"}, {"iss": "https://other.test"}, {"exp": 1}} {
		p.change(func() { p.changes = changes })
		refused := login("/")
		assert.Equal(t, []any{401, "Cookie: "}, []any{refused.Status, refused.cookies()}, changes)
	}
	p.change(func() { p.changes, p.lifetime = nil, -1 })
	finished := login("//evil.test/a?b")
	assert.Regexp(t, `^http://app.test/+evil.test/a\?b$`, finished.Header.Get("Location"))

	p.change(func() { p.lifetime = 300 })
	refreshed := r.get("/", finished.cookies())
	token := refreshed.seen().Header.Get("Authorization")
	assert.Equal(t, token, r.get("/", refreshed.cookies()).seen().Header.Get("Authorization"))
	assert.Equal(t, token, r.get("/", finished.cookies()).seen().Header.Get("Authorization"), "a request that left before the new cookie came does not refresh again")

	other := newRig(t)
	other.pod(p.serve)
	other.plugged(p.plugin(codeFlow + `,"redirect_uri":["http://app.test/callback"]`))
	assert.Equal(t, 302, other.get("/", finished.cookies()).Status, "the provider has retired that refresh token")
}

func TestABearerTokenMustBeMeantForThisApplication(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(codeFlow))
	for _, c := range []struct {
		claims jwt.MapClaims
		want   int
	}{
		{jwt.MapClaims{"aud": "shop"}, 200},
		{jwt.MapClaims{"aud": []string{"billing", "shop"}}, 200},
		{jwt.MapClaims{"aud": nil, "client_id": "shop"}, 200},
		{jwt.MapClaims{"aud": "billing"}, 403},
		{jwt.MapClaims{"aud": "billing", "azp": "shop"}, 403},
		{jwt.MapClaims{"aud": nil}, 403},
	} {
		assert.Equal(t, c.want, r.get("/", p.bearer(c.claims)).Status, c.claims)
	}
	assert.Contains(t, r.findingOf(named("openid-connect", `{"issuer":"https://login.test"}`)), "audience_required must be set")
}

func TestTheLastKeysOutlastAnOutageOfTheKeyEndpoint(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(`,"cache_ttl":1`))
	token := p.bearer(nil)
	require.Equal(t, 200, r.get("/", token).Status)
	p.keysDown.Store(true)
	for deadline := time.Now().Add(patience); p.fetches.Load() < 3; time.Sleep(tick) {
		require.Equal(t, 200, r.get("/", token).Status)
		require.True(t, time.Now().Before(deadline), "the keys are asked for again")
	}
}

func TestTwoTabsSignInAtOnce(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(codeFlow))
	first, second := r.get("/first"), r.get("/second")
	both := first.cookies() + "; " + strings.TrimPrefix(second.cookies(), "Cookie: ")
	finished := r.get(p.approve(first), both).seen()
	assert.Equal(t, "/first", finished.URI)
	assert.NotContains(t, finished.Header, "Cookie")
	assert.Equal(t, "/second", r.get(p.approve(second), both).seen().URI)

	abandoned := "Cookie: own=1"
	for range 8 {
		abandoned += "; " + strings.TrimPrefix(r.get("/").cookies(), "Cookie: ")
	}
	assert.Contains(t, r.get("/", abandoned).Header["Set-Cookie"][1], "Max-Age=0", "the oldest makes room")
}

func TestOnlyTheAllowedIssuersCount(t *testing.T) {
	r := newRig(t)
	p := newIdentityProvider(t, r)
	r.plugged(p.plugin(`,"issuers_allowed":["https://old-login.test"]`))
	assert.Equal(t, 200, r.get("/", p.bearer(jwt.MapClaims{"iss": "https://old-login.test"})).Status)
	assert.Equal(t, 401, r.get("/", p.bearer(jwt.MapClaims{"iss": "https://other.test"})).Status)
}
