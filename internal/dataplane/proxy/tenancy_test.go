package proxy_test

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// putIn puts an object that is older than any of the rig's own namespace.
func (r *rig) putIn(namespace, name string, config *routing.Config) {
	r.model.Put(&report.Object{ID: report.ID{Kind: "Test", Namespace: namespace, Name: name}, Created: time.Time{}.Add(-time.Hour)}, config)
	r.model.Commit()
}

func TestAConsumerOpensAnotherNamespacesRouteOnlyIfTrusted(t *testing.T) {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "eve"}).SignedString([]byte("secret"))
	require.NoError(t, err)
	for trusted, want := range map[string]int{"other": 401, "ns": 401, "t2": 200, "*": 200} {
		r := newRigWith(t, routetable.Options{Trusted: tenancy.Trusted{trusted}})
		eve := consumer("eve")
		eve.Consumer.Credentials = append(eve.Consumer.Credentials, routing.Credential{Type: routing.JWTCredential, Key: "eve", Secret: "secret"})
		r.putIn("t2", "eve", eve)
		for name, header := range map[string]string{"key-auth": "Apikey: eve-key", "basic-auth": basic("eve", "eve-password"), "jwt": "Authorization: Bearer " + token} {
			r.plugged(named(name, ""))
			assert.Equal(t, want, r.get("/", header).Status, "%s, trusting %s", name, trusted)
		}
		r.plugged(named("key-auth", `{"anonymous":"eve"}`))
		assert.Equal(t, want == 200, r.get("/").Status == 200, "as the anonymous consumer, trusting %s", trusted)
		r.plugged()
		r.putIn("", "global", &routing.Config{GlobalPlugin: new(named("key-auth", ""))})
		assert.Equal(t, want, r.get("/", "Apikey: eve-key").Status, "a global plugin, trusting %s", trusted)
	}
}

func TestAnotherNamespaceTakesNoNameKeyOrQuotaFromAConsumer(t *testing.T) {
	r := newRig(t)
	r.putIn("", "global", &routing.Config{GlobalPlugin: new(named("rate-limiting", `{"year":1}`))})
	theirs := route(kongPolicy(named("key-auth", "")), r.echoService("theirs"))
	theirs.Host = "t2.test"
	r.putIn("t2", "app", &routing.Config{Routes: []routing.Route{theirs}})
	r.putIn("t2", "ada", consumer("ada"))
	require.Equal(t, 200, r.get("http://t2.test/", "Apikey: ada-key").Status)

	r.plugged(named("key-auth", ""), named("basic-auth", ""))
	assert.Empty(t, r.put("ada", consumer("ada")))
	assert.Equal(t, 200, r.get("/", "Apikey: ada-key", basic("ada", "ada-password")).Status)
}
