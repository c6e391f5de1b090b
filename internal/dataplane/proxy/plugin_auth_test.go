package proxy_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestKeyAuth(t *testing.T) {
	r := newRig(t)
	r.put("ada", consumer("ada"))
	r.plugged(named("key-auth", "{}"))
	assert.Equal(t, "401 No API key found in request", r.get("/").message())
	assert.Equal(t, "Key", r.get("/").Header.Get("WWW-Authenticate"))
	assert.Equal(t, "401 Unauthorized", r.get("/?apikey=wrong").message())
	assert.Equal(t, "401 Duplicate API key found", r.get("/?apikey=ada-key&apikey=b").message())
	got := r.get("/?apikey=ada-key", "X-Consumer-Custom-ID: forged", "X-Anonymous-Consumer: true", "Connection: X-Consumer-Id").seen()
	for name, want := range map[string]string{
		"X-Consumer-ID": "ada-id", "X-Consumer-Username": "ada", "X-Credential-Identifier": "ada-key-id", "X-Consumer-Custom-ID": "", "X-Anonymous-Consumer": "",
	} {
		assert.Equal(t, want, got.Header.Get(name), name)
	}
	assert.Equal(t, 401, r.do(http.MethodOptions, "/", nil).Status)

	policy := kongPolicy(named("key-auth", `{"key_names":["token"],"hide_credentials":true,"key_in_body":true,"run_on_preflight":false,"realm":"r"}`))
	policy.Filters = []routing.Filter{&filterspec.Rewrite{Path: &filterspec.PathChange{Prepend: "/v1"}}}
	r.serve(route(policy, r.echoService("app")))
	assert.Equal(t, `Key realm="r"`, r.get("/").Header.Get("WWW-Authenticate"))
	assert.Equal(t, "/v1/x?a=%41&b", r.get("/x?a=%41&token=ada-key&b").seen().URI)
	assert.Empty(t, r.get("/", "Token: ada-key").seen().Header["Token"])
	assert.JSONEq(t, `{"n":1}`, r.post("/", `{"token":"ada-key","n":1}`, "Content-Type: application/json").seen().Body)
	assert.Equal(t, 200, r.do(http.MethodOptions, "/", nil).Status)

	r.remove("ada")
	assert.Equal(t, 401, r.get("/", "Token: ada-key").Status, "revoked")
}

func TestAKeyExpiresByItsTTL(t *testing.T) {
	r := newRig(t)
	r.plugged(named("key-auth", ""))
	for age, want := range map[time.Duration]int{time.Minute: 200, 2 * time.Hour: 401} {
		ada := consumer("ada")
		key := &ada.Consumer.Credentials[slices.IndexFunc(ada.Consumer.Credentials, func(c routing.Credential) bool { return c.Key == "ada-key" })]
		key.TTL, key.Source.Created = time.Hour, time.Now().Add(-age)
		r.put("ada", ada)
		assert.Equal(t, want, r.get("/", "Apikey: ada-key").Status, age)
	}
}

func TestKongBasicAuth(t *testing.T) {
	r := newRig(t)
	r.put("ada", consumer("ada"))
	r.plugged(named("basic-auth", `{"hide_credentials":true}`))
	for _, header := range []string{"Accept: */*", basic("ada", "wrong"), basic("eve", "ada-password"), "Authorization: Basic !"} {
		refusal := r.get("/", header)
		assert.Equal(t, "401 Unauthorized", refusal.message())
		assert.Equal(t, `Basic realm="service"`, refusal.Header.Get("WWW-Authenticate"))
	}
	got := r.get("/", "Proxy-"+basic("eve", "x"), basic("ada", "ada-password")).seen().Header
	assert.Equal(t, "ada", got.Get("X-Credential-Identifier"))
	assert.Empty(t, got["Authorization"])
	assert.Equal(t, 200, r.get("/", "Proxy-"+basic("ada", "ada-password")).Status)
}

func TestSeveralAuthenticationPlugins(t *testing.T) {
	r := newRig(t)
	r.put("ada", consumer("ada"))
	r.plugged(named("key-auth", ""), named("basic-auth", ""))
	assert.Equal(t, 401, r.get("/", "Apikey: ada-key").Status)
	assert.Equal(t, 200, r.get("/", "Apikey: ada-key", basic("ada", "ada-password")).Status)

	r.plugged(named("key-auth", `{"anonymous":"guest"}`), named("basic-auth", `{"anonymous":"guest-id"}`))
	assert.Equal(t, 500, r.get("/").Status, "the anonymous consumer is missing")
	r.put("guest", consumer("guest"))
	for header, want := range map[string]string{"Apikey: ada-key": "ada", basic("ada", "ada-password"): "ada", "Apikey: wrong": "guesttrue"} {
		got := r.get("/", header).seen().Header
		assert.Equal(t, want, got.Get("X-Consumer-Username")+got.Get("X-Anonymous-Consumer"))
	}
}

func TestJWT(t *testing.T) {
	r := newRig(t)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.MarshalPKIXPublicKey(public)
	require.NoError(t, err)
	publicPEM := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	findings := r.put("ada", &routing.Config{Consumer: &routing.Consumer{ID: "ada", Credentials: []routing.Credential{
		{Type: routing.JWTCredential, Key: "shared", Secret: "c2VjcmV0"},
		{Type: routing.JWTCredential, Key: "edwards", Algorithm: "EdDSA", Secret: string(publicPEM)},
		{Type: routing.JWTCredential, Key: "broken", Algorithm: "HS512"},
	}}})
	require.Len(t, findings, 1)
	sign := func(method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		require.NoError(t, err)
		return token
	}
	hs := func(claims jwt.MapClaims) string { return sign(jwt.SigningMethodHS256, []byte("c2VjcmV0"), claims) }
	bearer := func(token string) reply { return r.get("/", "Authorization: Bearer "+token) }
	now := time.Now().Unix()
	expired := hs(jwt.MapClaims{"iss": "shared", "exp": now - 10})

	r.plugged(named("jwt", `{"cookie_names":["session"]}`))
	assert.Equal(t, "shared", bearer(expired).seen().Header.Get("X-Credential-Identifier"), "expiry is checked only if listed")
	assert.Equal(t, 200, r.get("/?jwt="+sign(jwt.SigningMethodEdDSA, private, jwt.MapClaims{"iss": "edwards"})).Status)
	assert.Equal(t, 200, r.get("/", "Cookie: session="+expired).Status)
	assert.JSONEq(t, `{"message":"Unauthorized"}`, r.get("/").Body)
	assert.Equal(t, "Bearer", r.get("/").Header.Get("WWW-Authenticate"))
	assert.Equal(t, `Bearer error="invalid_token"`, bearer("x").Header.Get("WWW-Authenticate"))
	assert.Equal(t, "401 Multiple tokens provided", r.get("/?jwt=other", "Authorization: Bearer "+expired).message())
	for want, token := range map[string]string{
		"Bad token; invalid JSON":              "a.b.c",
		"Bad token; invalid alg":               sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, jwt.MapClaims{"iss": "shared"}),
		"No mandatory 'iss' in claims":         hs(jwt.MapClaims{}),
		"Invalid 'iss' in claims":              hs(jwt.MapClaims{"iss": 1}),
		"No credentials found for given 'iss'": hs(jwt.MapClaims{"iss": "eve"}),
		"Invalid algorithm":                    sign(jwt.SigningMethodHS256, publicPEM, jwt.MapClaims{"iss": "edwards"}),
		"Invalid key/secret":                   sign(jwt.SigningMethodHS512, []byte("x"), jwt.MapClaims{"iss": "broken"}),
		"Invalid signature":                    sign(jwt.SigningMethodHS256, []byte("wrong"), jwt.MapClaims{"iss": "shared"}),
	} {
		assert.Equal(t, "401 "+want, bearer(token).message())
	}

	r.plugged(named("jwt", `{"claims_to_verify":["exp","nbf"],"maximum_expiration":3600}`))
	assert.JSONEq(t, `{"exp":"token expired","nbf":"must be a number"}`, bearer(expired).Body)
	assert.JSONEq(t, `{"exp":"exceeds maximum allowed expiration","nbf":"token not valid yet"}`,
		bearer(hs(jwt.MapClaims{"iss": "shared", "exp": now + 7200, "nbf": now + 600})).Body)
	assert.Equal(t, 200, bearer(hs(jwt.MapClaims{"iss": "shared", "exp": now + 600, "nbf": now})).Status)

	r.plugged(named("jwt", `{"secret_is_base64":true,"key_claim_name":"kid"}`))
	assert.Equal(t, 200, bearer(sign(jwt.SigningMethodHS256, []byte("secret"), jwt.MapClaims{"kid": "shared"})).Status)
}

func TestACL(t *testing.T) {
	r := newRig(t)
	ada := consumer("ada")
	ada.Consumer.Groups = []routing.Group{{Name: "admin"}, {Name: "staff"}}
	r.put("ada", ada)
	r.put("bob", consumer("bob"))
	r.plugged(named("acl", `{"deny":["admin"]}`))
	assert.Equal(t, "401 Unauthorized", r.get("/", "X-Consumer-Groups: staff").message())

	r.plugged(named("key-auth", `{"anonymous":"bob"}`), named("acl", `{"allow":["admin"]}`))
	assert.Equal(t, "admin, staff", r.get("/", "Apikey: ada-key").seen().Header.Get("X-Consumer-Groups"))
	assert.Equal(t, "403 You cannot consume this service", r.get("/", "Apikey: bob-key").message())
	assert.Equal(t, 401, r.get("/").Status)

	r.plugged(named("key-auth", ""), named("acl", `{"deny":["admin"]}`))
	assert.Equal(t, []int{403, 200}, []int{r.get("/", "Apikey: ada-key").Status, r.get("/", "Apikey: bob-key").Status})
	r.plugged(named("key-auth", ""), named("acl", `{"allow":["staff"],"hide_groups_header":true}`))
	assert.Empty(t, r.get("/", "Apikey: ada-key").seen().Header["X-Consumer-Groups"])
}
