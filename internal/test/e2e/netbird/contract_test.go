package netbird_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	nb "github.com/signalbox-dev/signalbox/internal/test/netbirdapi"
)

// TestTheStandInRefusesAsTheServerDoes makes the mistakes that the suite avoids. The statuses are the real server's.
func TestTheStandInRefusesAsTheServerDoes(t *testing.T) {
	r := newRig(t)
	ids := map[string]string{"all": r.remote.All(nb.Groups)[0].Text("id"), "zone": r.zone, "proxied": hostname}
	const (
		key     = `{"name":"k","type":"reusable","auto_groups":["$group"]}`
		router  = `{"peer_groups":["$group"],"metric":9999,"masquerade":true,"enabled":true}`
		host    = `{"name":"host","address":"10.0.0.1","enabled":true,"groups":["$group"]}`
		record  = `{"name":"a.company.test","type":"A","content":"10.0.0.1","ttl":300}`
		rule    = `{"name":"p","enabled":true,"rules":[{"name":"r","enabled":true,"action":"accept","protocol":"tcp","bidirectional":true,"sources":["$all"],"destinations":["$group"],"ports":["80"]}]}`
		target  = `{"target_id":"$host","target_type":"host","protocol":"http","port":80,"enabled":true}`
		service = `{"name":"s","domain":"$proxied","mode":"http","enabled":true,"targets":[` + target + `]}`
	)
	with := func(body, old, replacement string) string { return strings.Replace(body, old, replacement, 1) }
	for _, c := range []struct {
		call, body string
		want       int
		// as names the ID of what is made, for later calls.
		as string
	}{
		{call: "POST groups", body: `{"name":"Staff"}`, want: 200, as: "group"},
		{call: "POST groups", body: `{"name":"Staff"}`, want: 409},
		{call: "POST groups", body: `{"name":""}`, want: 422},
		{call: "POST groups", body: `{`, want: 400},
		{call: "GET groups?name=staff", want: 404},
		{call: "GET groups/absent", want: 404},
		{call: "PUT groups/absent", body: `{"name":"a"}`, want: 404},
		{call: "DELETE groups/absent", want: 400},
		{call: "PUT groups/$all", body: `{"name":"a"}`, want: 422},
		{call: "DELETE groups/$all", want: 400},

		{call: "POST setup-keys", body: with(key, "$group", "absent"), want: 422},
		{call: "POST setup-keys", body: with(key, "$group", "$all"), want: 422},
		{call: "POST setup-keys", body: with(key, "reusable", "other"), want: 422},
		{call: "POST setup-keys", body: key, want: 200, as: "key"},
		{call: "DELETE groups/$group", want: 400},
		{call: "PUT setup-keys/$key", body: `{"revoked":true}`, want: 422},
		{call: "PUT setup-keys/$key", body: `{"revoked":true,"auto_groups":[]}`, want: 200},
		{call: "PUT setup-keys/$key", body: `{"revoked":false,"auto_groups":[]}`, want: 422},
		{call: "GET setup-keys/absent", want: 404},
		{call: "DELETE setup-keys/absent", want: 404},

		{call: "POST networks", body: `{"name":"net"}`, want: 200, as: "net"},
		{call: "POST networks", body: `{"name":"net"}`, want: 200, as: "other"},
		{call: "GET networks/absent", want: 404},
		{call: "DELETE networks/absent", want: 404},
		{call: "GET networks/absent/routers", want: 200},
		{call: "GET networks/absent/resources", want: 200},
		{call: "POST networks/absent/routers", body: router, want: 404},
		{call: "POST networks/absent/resources", body: host, want: 404},
		{call: "POST networks/$net/routers", body: with(router, `"$group"`, ""), want: 400},
		{call: "POST networks/$net/routers", body: router, want: 200, as: "router"},
		{call: "DELETE groups/$group", want: 400},
		{call: "GET networks/$other/routers/$router", want: 500},
		{call: "DELETE networks/$net/routers/$router", want: 200},
		{call: "GET networks/$net/routers/$router", want: 404},
		{call: "DELETE networks/$net/routers/$router", want: 404},
		{call: "GET networks/absent/routers/absent", want: 404},

		{call: "POST networks/$net/resources", body: with(host, "10.0.0.1", "no address"), want: 500},
		{call: "POST networks/$net/resources", body: with(host, "$group", "absent"), want: 404},
		{call: "POST networks/$net/resources", body: host, want: 200, as: "host"},
		{call: "POST networks/$other/resources", body: host, want: 422},
		{call: "GET networks/$other/resources/$host", want: 500},
		{call: "GET networks/$net/resources/absent", want: 404},
		{call: "DELETE networks/$net/resources/absent", want: 404},
		{call: "DELETE networks/absent/resources/absent", want: 404},
		{call: "GET groups/$group", want: 200},
		{call: "DELETE groups/$group", want: 400},
		// This takes the resource out of the group.
		{call: "PUT groups/$group", body: `{"name":"Staff"}`, want: 200},
		{call: "GET networks/$net/resources/$host", want: 200},

		{call: "POST policies", body: with(rule, `"80"`, `"0"`), want: 422},
		{call: "POST policies", body: with(rule, `["$all"]`, "null"), want: 422},
		{call: "POST policies", body: with(rule, `"$all"`, ""), want: 200},
		{call: "POST policies", body: with(rule, `"$all"`, `"$all","absent"`), want: 200},
		{call: "DELETE groups/$group", want: 400},
		{call: "GET policies/absent", want: 404},
		{call: "DELETE policies/absent", want: 404},

		{call: "POST dns/zones/$zone/records", body: record, want: 200},
		{call: "POST dns/zones/$zone/records", body: record, want: 409},
		{call: "POST dns/zones/$zone/records", body: with(record, "company", "other"), want: 422},
		{call: "POST dns/zones/$zone/records", body: with(record, `"A"`, `"AAAA"`), want: 422},
		{call: "POST dns/zones/absent/records", body: record, want: 404},
		{call: "GET dns/zones/absent/records", want: 200},
		{call: "GET dns/zones/$zone/records/absent", want: 404},
		{call: "DELETE dns/zones/$zone/records/absent", want: 404},
		{call: "DELETE dns/zones/absent/records/absent", want: 404},

		{call: "POST reverse-proxies/services", body: with(service, "$proxied", "unserved.test"), want: 412},
		{call: "POST reverse-proxies/services", body: with(service, target, ""), want: 422},
		{call: "POST reverse-proxies/services", body: with(service, `"host"`, `"domain"`), want: 422},
		{call: "POST reverse-proxies/services", body: with(service, "$host", "absent"), want: 422},
		{call: "POST reverse-proxies/services", body: service, want: 200},
		{call: "POST reverse-proxies/services", body: service, want: 409},
		{call: "DELETE networks/$net/resources/$host", want: 412},
		{call: "GET reverse-proxies/services/absent", want: 404},
		{call: "DELETE reverse-proxies/services/absent", want: 404},
	} {
		expand := func(text string) string { return os.Expand(text, func(name string) string { return ids[name] }) }
		method, path, _ := strings.Cut(expand(c.call), " ")
		request, err := http.NewRequestWithContext(t.Context(), method, r.remote.URL+"/api/"+path, strings.NewReader(expand(c.body)))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Token "+nb.Token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, c.want, response.StatusCode, "%s %s: %s", c.call, c.body, answer)
		if c.as != "" {
			var made nb.Object
			require.NoError(t, json.Unmarshal(answer, &made))
			ids[c.as] = made.Text("id")
		}
	}
}
