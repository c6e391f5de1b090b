package proxy_test

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // One of the plugin's algorithms.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func signature(digest func() hash.Hash, secret, text string) string {
	mac := hmac.New(digest, []byte(secret))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func TestHMACAuth(t *testing.T) {
	r := newRig(t)
	bob := consumer("bob")
	bob.Consumer.Credentials = []routing.Credential{{Type: routing.HMACCredential, Key: "bob-hmac", Secret: "secret"}}
	r.put("bob", bob)
	r.put("guest", consumer("guest"))
	now, old := time.Now().UTC().Format(http.TimeFormat), time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat)
	date := "Date: " + now
	signedWith := func(algorithm string, digest func() hash.Hash, headers, text string) string {
		return fmt.Sprintf(`Authorization: hmac username="bob-hmac", algorithm=%q, headers=%q, signature=%q`, algorithm, headers, signature(digest, "secret", text))
	}
	signed := func(headers, text string) string { return signedWith("hmac-sha256", sha256.New, headers, text) }
	good := signed("date", "date: "+now)
	const unverifiable, mismatch = "401 HMAC signature cannot be verified", "401 HMAC signature does not match"
	const undated = unverifiable + ", a valid date or x-date header is required for HMAC Authentication"

	r.plugged(named("hmac-auth", `{"realm":"r"}`))
	assert.Equal(t, `hmac realm="r"`, r.get("/").Header.Get("WWW-Authenticate"))
	for _, c := range [][]string{
		{"401 Unauthorized", date}, {undated, good}, {undated, "Date: " + old, signed("date", "date: "+old)}, {undated, "Date: soon", good},
		{unverifiable, date, "Authorization: Basic YTpi"}, {unverifiable, date, strings.Replace(good, "bob-hmac", "eve", 1)},
		{unverifiable, date, strings.Replace(good, "sha256", "md5", 1)}, {mismatch, date, signed("date", "other")},
		{mismatch, date, "Request-Line: GET /a HTTP/1.1", signed("request-line", "request-line: GET /a HTTP/1.1")},
	} {
		assert.Equal(t, c[0], r.get("/", c[1:]...).message(), c)
	}
	for _, headers := range [][]string{
		{date, good}, {date, "Proxy-" + good, "Authorization: other"}, {date, "Proxy-Authorization: other", good},
		{"X-Date: " + now, "Date: " + old, signed("x-date absent", "x-date: "+now+"\nabsent:")},
		{date, signed("host request-line @request-target", "host: app.test\nGET /a%20b?c=d HTTP/1.1\n@request-target: get /a%20b?c=d")},
		{date, signedWith("hmac-sha1", sha1.New, "date", "date: "+now)}, {date, signedWith("hmac-sha384", sha512.New384, "date", "date: "+now)},
		{date, signedWith("hmac-sha512", sha512.New, "date", "date: "+now)},
	} {
		assert.Subset(t, r.get("/a%20b?c=d", headers...).seen().Header, http.Header{"X-Consumer-Username": {"bob"}, "X-Credential-Identifier": {"bob-hmac"}})
	}
	for _, zone := range []string{" UTC", " -0000", " +0100", ""} {
		zoned := strings.Replace(now, " GMT", zone, 1)
		assert.Equal(t, http.StatusOK, r.get("/", "Date: "+zoned, signed("date", "date: "+zoned)).Status, zoned)
	}

	r.plugged(named("hmac-auth", `{"enforce_headers":["date","content-length"],"algorithms":["hmac-sha256"],"validate_request_body":true,"hide_credentials":true}`))
	sum := sha256.Sum256([]byte("body"))
	digest, both := "Digest: SHA-256="+base64.StdEncoding.EncodeToString(sum[:]), signed("date content-length", "date: "+now+"\ncontent-length: 4")
	passed := r.post("/", "body", date, digest, both).seen()
	assert.Equal(t, []string{"body", ""}, []string{passed.Body, passed.Header.Get("Authorization")})
	assert.Equal(t, mismatch, r.post("/", "evil", date, digest, both).message())
	assert.Equal(t, mismatch, r.post("/", "body", date, both).message())
	assert.Equal(t, unverifiable, r.post("/", "body", date, digest, good).message())

	r.plugged(named("hmac-auth", `{"anonymous":"guest"}`))
	assert.Equal(t, "true", r.get("/").seen().Header.Get("X-Anonymous-Consumer"))
	r.plugged(named("hmac-auth", `{"anonymous":"nobody"}`))
	assert.Equal(t, "500 anonymous consumer nobody is configured but doesn't exist", r.get("/").message())
}

func (r *rig) webhook(secret string, sent time.Time, body string) reply {
	stamp := strconv.FormatInt(sent.Unix(), 10)
	return r.post("/", body, "Webhook-Id: m1", "Webhook-Timestamp: "+stamp, "Webhook-Signature: v1,AAAA v1,"+signature(sha256.New, secret, "m1."+stamp+"."+body))
}

func TestStandardWebhooks(t *testing.T) {
	r := newRig(t)
	r.plugged(named("standard-webhooks", `{"secret_v1":"s"}`))
	assert.Equal(t, "{}", r.webhook("s", time.Now(), "{}").seen().Body)
	for _, refused := range []reply{r.post("/", "{}"), r.webhook("other", time.Now(), "{}"), r.webhook("s", time.Now().Add(-6*time.Minute), "{}"), r.webhook("s", time.Now(), "")} {
		assert.Equal(t, "400 Bad request", refused.message())
	}
}

// cookies returns the header that a browser would send after the reply.
func (r reply) cookies() string {
	var pairs []string
	for _, cookie := range (&http.Response{Header: r.Header}).Cookies() {
		if cookie.MaxAge >= 0 {
			pairs = append(pairs, cookie.Name+"="+cookie.Value)
		}
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}

func TestSession(t *testing.T) {
	rigs := []*rig{newRig(t), newRig(t)}
	serve := func(r *rig, config string) {
		r.put("ada", consumer("ada"))
		r.put("guest", consumer("guest"))
		r.plugged(named("key-auth", `{"anonymous":"guest"}`), named("session", config))
	}
	r, who := rigs[0], func(r *rig, headers ...string) string {
		return r.get("/", headers...).seen().Header.Get("X-Consumer-Username")
	}
	for _, r := range rigs {
		serve(r, `{"secret":"s","request_headers":["subject"],"response_headers":["audience","timeout"],"read_body_for_logout":true}`)
	}
	guest := r.get("/", "Session-Subject: ada")
	assert.Empty(t, guest.Header["Set-Cookie"])
	assert.NotContains(t, guest.seen().Header, "Session-Subject")

	signedIn := r.get("/", "Apikey: ada-key")
	assert.Regexp(t, `^session=[\w-]+; Path=/; HttpOnly; Secure; SameSite=Strict$`, signedIn.Header.Get("Set-Cookie"))
	assert.Subset(t, signedIn.Header, http.Header{"Session-Audience": {"default"}, "Session-Timeout": {"900"}})
	cookie := signedIn.cookies()
	again := rigs[1].get("/", cookie)
	assert.Subset(t, again.seen().Header, http.Header{"X-Consumer-Username": {"ada"}, "X-Credential-Identifier": {"ada-key-id"}, "Session-Subject": {"ada"}})
	assert.Empty(t, again.Header["Set-Cookie"])
	assert.Equal(t, "guest", who(r, cookie[:len(cookie)-8]+"AAAAAAAA"))

	assert.Equal(t, "ada", r.get("/?session_logout", cookie).seen().Header.Get("X-Consumer-Username"), "GET does not log out")
	for _, out := range []reply{r.do(http.MethodDelete, "/?session_logout=1", nil, cookie), r.post("/", `{"session_logout":1}`, cookie, "Content-Type: application/json")} {
		assert.Equal(t, []any{200, ""}, []any{out.Status, out.Body})
		assert.Contains(t, out.Header.Get("Set-Cookie"), "session=; Path=/; Max-Age=0")
	}
	for _, config := range []string{`{"secret":"other"}`, `{"secret":"s","audience":"other"}`, `{"secret":"s","idling_timeout":0.001}`, `{"secret":"s","cookie_lifetime":0.001}`, `{"secret":"s","absolute_timeout":0.001}`} {
		serve(r, config)
		require.Eventually(t, func() bool { return who(r, cookie) == "guest" }, patience, tick, config)
	}

	serve(r, `{"secret":"s","remember":true,"cookie_secure":false,"cookie_same_site":"Lax"}`)
	both := r.get("/", "Apikey: ada-key")
	assert.Regexp(t, `^remember=[\w-]+; Path=/; Max-Age=60479\d|604800; HttpOnly; SameSite=Lax$`, both.Header["Set-Cookie"][1])
	_, remembered, _ := strings.Cut(both.cookies(), "; ")
	assert.Equal(t, "ada", who(r, r.get("/", "Cookie: "+remembered).cookies()))

	// Revoking the credential ends its sessions.
	revoked := consumer("ada")
	revoked.Consumer.Credentials = nil
	rigs[1].put("ada", revoked)
	assert.Equal(t, "guest", who(rigs[1], cookie))
}

func TestASessionDoesNotPassForAnotherNamespacesConsumer(t *testing.T) {
	r := newRig(t)
	plugins := []routing.Plugin{named("key-auth", `{"anonymous":"guest"}`), named("session", `{"secret":"of a cluster plugin"}`)}
	r.plugged(plugins...)
	r.put("ada", consumer("ada"))
	r.put("guest", consumer("guest"))
	theirs := route(kongPolicy(plugins...), r.echoService("other"))
	theirs.Host = "other.test"
	r.model.Put(&report.Object{ID: report.ID{Kind: "Test", Namespace: "other", Name: "ada"}}, consumer("ada"))
	r.model.Put(&report.Object{ID: report.ID{Kind: "Test", Namespace: "other", Name: "app"}}, &routing.Config{Routes: []routing.Route{theirs}})
	r.model.Commit()
	cookie := r.get("http://other.test/", "Apikey: ada-key").cookies()
	assert.Equal(t, "ada", r.get("http://other.test/", cookie).seen().Header.Get("X-Consumer-Username"))
	assert.Equal(t, "guest", r.get("/", cookie).seen().Header.Get("X-Consumer-Username"))
}

func TestBotDetection(t *testing.T) {
	r := newRig(t)
	r.plugged(named("bot-detection", `{"allow":["^Googlebot-Friend"],"deny":["^curl/"]}`))
	for agent, want := range map[string]int{
		"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36": 200, "": 200,
		"Mozilla/5.0 (Linux; Android 10; CUBOT X30) Mobile": 200, "Googlebot-Friend/1.0": 200, "Wget/1.21": 200,
		"Googlebot/2.1": 403, "facebookexternalhit/1.1": 403, "Twitterbot/1.0": 403, "Go-http-client/1.1": 403, "aws-cli/2.15.0": 403,
		"Mozilla/5.0 (compatible; Baiduspider)": 403, "NewBot 3": 403, "curl/8.0": 403,
	} {
		assert.Equal(t, want, r.get("/", "User-Agent: "+agent).Status, agent)
	}
	assert.Equal(t, "403 Forbidden", r.get("/").message())
	assert.Equal(t, "400 Only one User-Agent header allowed", r.wire().get("/", "User-Agent: a", "User-Agent: b").message())
}

func TestASessionEndsWhenItsKeyIsChanged(t *testing.T) {
	r := newRig(t)
	r.put("ada", consumer("ada"))
	r.put("guest", consumer("guest"))
	r.plugged(named("key-auth", `{"anonymous":"guest"}`), named("session", `{"secret":"s"}`))
	cookie := r.get("/", "Apikey: ada-key").cookies()
	require.Equal(t, "ada", r.get("/", cookie).seen().Header.Get("X-Consumer-Username"))

	changed := consumer("ada")
	changed.Consumer.Credentials[0].Key = "new-key"
	r.put("ada", changed)
	assert.Equal(t, "guest", r.get("/", cookie).seen().Header.Get("X-Consumer-Username"))
}
