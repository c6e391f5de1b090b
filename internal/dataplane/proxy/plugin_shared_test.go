package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	kongplugin "github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// replicas returns proxies that all reach the loopback server under one pod address, which is 10.0.0.1:8080.
func replicas(t *testing.T, count int, server string, adjust ...func(*proxy.Options)) (rigs []*rig) {
	for range count {
		r := newRig(t, adjust...)
		require.Equal(t, "10.0.0.1:8080", r.podAt(server))
		rigs = append(rigs, r)
	}
	return rigs
}

const onRedis = `"policy":"redis","redis":{"host":"10.0.0.1","port":8080,"timeout":20000}`

// statuses sends each replica that many requests, several at once, and counts the answers.
func statuses(rigs []*rig, each int) map[int]int {
	var (
		clients sync.WaitGroup
		mu      sync.Mutex
		counts  = map[int]int{}
	)
	for _, r := range rigs {
		for range 10 {
			clients.Go(func() {
				for range each / 10 {
					status := r.get("/").Status
					mu.Lock()
					counts[status]++
					mu.Unlock()
				}
			})
		}
	}
	clients.Wait()
	return counts
}

func TestThreeReplicasAdmitExactlyTheLimit(t *testing.T) {
	store := func(o *proxy.Options) { o.RateLimitStore = "redis://:p%40ss@10.0.0.1:8080/3" }
	for name, policy := range map[string]routing.Policy{
		"redis":        kongPolicy(named("rate-limiting", `{"year":100,"policy":"redis","redis":{"host":"10.0.0.1","port":8080,"password":"p@ss","database":2}}`)),
		"older fields": kongPolicy(named("rate-limiting", `{"year":100,"policy":"redis","redis_host":"10.0.0.1","redis_port":8080,"redis_username":"default","redis_password":"p@ss"}`)),
		"cluster":      kongPolicy(named("rate-limiting", `{"year":100,"policy":"cluster"}`)),
		"bucket":       {Filters: []routing.Filter{&filterspec.RateLimit{ID: "a", Requests: 1, Per: time.Hour, Burst: 99}}},
	} {
		t.Run(name, func(t *testing.T) {
			rigs := replicas(t, 3, servers.Redis(t, "--requirepass", "p@ss").Address, store)
			for _, r := range rigs {
				r.serve(route(policy, r.echoService("app")))
			}
			assert.Equal(t, map[int]int{200: 100, 429: 200}, statuses(rigs, 100))
		})
	}
}

func TestSharedCountsKeepCallersAndRefusalsApart(t *testing.T) {
	rigs := replicas(t, 2, servers.Redis(t).Address)
	for _, r := range rigs {
		r.plugged(named("rate-limiting", `{"month":1,"year":5,"limit_by":"header","header_name":"X-Forwarded-For",`+onRedis+`}`))
	}
	assert.Equal(t, "4", rigs[0].get("/", "X-Forwarded-For: 192.0.2.1").Header.Get("X-Ratelimit-Remaining-Year"))
	refused := rigs[1].get("/", "X-Forwarded-For: 192.0.2.1")
	assert.Equal(t, "429 API rate limit exceeded", refused.message())
	assert.Equal(t, "4", refused.Header.Get("X-Ratelimit-Remaining-Year"))
	assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	assert.Equal(t, 200, rigs[1].get("/", "X-Forwarded-For: 192.0.2.2").Status)
}

func TestSyncRate(t *testing.T) {
	address := servers.Redis(t).Address
	rigs := replicas(t, 3, address)
	config := func(rate string) routing.Plugin {
		return named("rate-limiting", `{"year":100,"sync_rate":`+rate+`,`+onRedis+`}`)
	}
	remaining := func(r *rig) string { return r.get("/").Header.Get("Ratelimit-Remaining") }
	rigs[0].plugged(config("3600"))
	rigs[1].plugged(config("-1"))
	assert.Equal(t, map[int]int{200: 40}, statuses(rigs[:1], 40))
	assert.Equal(t, "99", remaining(rigs[1]), "nothing has been settled yet")

	// A replica settles before it stops.
	require.NoError(t, rigs[0].proxy.Shutdown(t.Context()))
	assert.Equal(t, "58", remaining(rigs[1]))

	rigs[2].plugged(config("0.02"))
	assert.Equal(t, map[int]int{200: 58, 429: 42}, statuses(rigs[2:], 100))
	conn := redisAt(t, address)
	keys, err := conn.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	require.Len(t, keys, 1)
	require.Eventually(t, func() bool {
		count, _ := conn.Get(t.Context(), keys[0]).Int()
		return count == 100
	}, patience, tick)
	assert.Positive(t, conn.TTL(t.Context(), keys[0]).Val())
}

func TestWhenRedisFails(t *testing.T) {
	server, registry := servers.Redis(t), prometheus.NewRegistry()
	r := replicas(t, 1, server.Address, func(o *proxy.Options) { o.RateLimitStore, o.Metrics = "redis://10.0.0.1:8080", registry })[0]
	r.plugged(named("rate-limiting", `{"year":1,`+onRedis+`}`))
	assert.Equal(t, map[int]int{200: 1, 429: 9}, statuses([]*rig{r}, 10))
	server.Stop()
	assert.Equal(t, map[int]int{200: 1, 429: 9}, statuses([]*rig{r}, 10), "the replica counts by itself")
	assert.Equal(t, "1", r.get("/").Header.Get("Ratelimit-Limit"))
	assert.InDelta(t, 11, total(t, registry, "signalbox_proxy_rate_limit_store_errors_total"), 0)

	r.plugged(named("rate-limiting", `{"year":1,"fault_tolerant":false,`+onRedis+`}`))
	assert.Equal(t, "500 An unexpected error occurred", r.get("/").message())
	r.filtered(&filterspec.RateLimit{ID: "a", Requests: 1, Per: time.Hour, Burst: 2})
	assert.Equal(t, map[int]int{200: 3, 429: 7}, statuses([]*rig{r}, 10), "a bucket falls back to the replica's own")
}

func total(t *testing.T, registry *prometheus.Registry, name string) (sum float64) {
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				sum += metric.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func TestAServerThatIsNotRedis(t *testing.T) {
	for _, reply := range []string{"*99999999999\r\n", "$99999999999\r\n", "%+99999999999\r\n", strings.Repeat("*1\r\n", 1<<16), "*0\r\n", ""} {
		r := newRig(t)
		r.rawPod(func(conn net.Conn) {
			_, _ = io.WriteString(conn, reply)
			_, _ = io.Copy(io.Discard, conn)
		})
		r.plugged(named("rate-limiting", `{"year":1,"fault_tolerant":false,"policy":"redis","redis":{"host":"10.0.0.1","port":8080,"timeout":100}}`))
		assert.Equal(t, 500, r.get("/").Status)
	}
}

// keyFiles writes a certificate for the names, and returns its files with that of its authority.
func keyFiles(t *testing.T, names ...string) (certificate, key, authority string) {
	ca, dir := certs.NewCA("test"), t.TempDir()
	leaf := ca.Issue(names...)
	certificate, key, authority = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), filepath.Join(dir, "ca.crt")
	require.NoError(t, errors.Join(os.WriteFile(certificate, leaf.CertPEM, 0o600), os.WriteFile(key, leaf.KeyPEM, 0o600), os.WriteFile(authority, ca.CertPEM, 0o600)))
	return certificate, key, authority
}

func TestRedisOverTLS(t *testing.T) {
	certificate, key, authority := keyFiles(t, "redis.test")
	server := servers.Redis(t, "--port", "0", "--tls-port", "PORT", "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
	r := replicas(t, 1, server.Address, func(o *proxy.Options) { o.AuthCAFile = authority })[0]
	for settings, want := range map[string]int{`"ssl_verify":false`: 200, `"ssl_verify":true`: 500, `"ssl_verify":true,"server_name":"redis.test"`: 200} {
		r.plugged(named("rate-limiting", `{"year":9,"fault_tolerant":false,"policy":"redis","redis":{"host":"10.0.0.1","port":8080,"ssl":true,`+settings+`}}`))
		assert.Equal(t, want, r.get("/").Status, settings)
	}
}

func TestResponseRateLimiting(t *testing.T) {
	for _, policy := range []string{`"policy":"local"`, onRedis} {
		r := replicas(t, 1, servers.Redis(t).Address)[0]
		backend := r.service("app", r.pod(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("X-Kong-Limit", request.Header.Get("Cost"))
			_, _ = io.WriteString(w, request.Header.Get("X-Ratelimit-Remaining-Video"))
		}))
		serve := func(more string) {
			r.serve(route(kongPolicy(named("response-ratelimiting", `{"limits":{"video":{"month":6,"year":10},"image":{"year":4}},`+policy+more+`}`)), backend))
		}
		serve("")
		first := r.get("/", "Cost: video=2, image=1, other=3", "X-Ratelimit-Remaining-Video: 999")
		assert.Equal(t, "6", first.Body)
		assert.Subset(t, first.Header, http.Header{
			"X-Ratelimit-Limit-Video-Month": {"6"}, "X-Ratelimit-Remaining-Video-Month": {"4"}, "X-Ratelimit-Remaining-Video-Year": {"8"}, "X-Ratelimit-Remaining-Image-Year": {"3"},
		})
		assert.NotContains(t, first.Header, "X-Kong-Limit")
		assert.Equal(t, "4", r.get("/", "Cost: video=5").Body, "a response may overdraw")
		refused := r.get("/", "Cost: video=1, image=1")
		assert.Equal(t, []any{429, ""}, []any{refused.Status, refused.Body})
		assert.Equal(t, "2", r.get("/", "Cost: image=1").Header.Get("X-Ratelimit-Remaining-Image-Year"))
		serve(`,"hide_client_headers":true`)
		assert.NotContains(t, r.get("/").Header, "X-Ratelimit-Limit-Video-Month")
		serve(`,"block_on_first_violation":true`)
		assert.Equal(t, "429 API rate limit exceeded for 'video'", r.get("/", "Cost: image=1").message())
	}
}

// findingOf returns what the owner of a route with the plugin is told.
func (r *rig) findingOf(plugin routing.Plugin) string {
	r.t.Helper()
	return fmt.Sprint(r.put("app", &routing.Config{Routes: []routing.Route{route(kongPolicy(plugin), r.echoService("app"))}}))
}

func TestPluginsThatCannotRunSayWhy(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		plugin, config, says string
		status               int
	}{
		{"rate-limiting", `{"minute":1,"policy":"cluster"}`, "--rate-limit-store", 503},
		{"rate-limiting", `{"minute":1,"policy":"redis"}`, "config.redis.host", 503},
		{"rate-limiting", `{"minute":1,"sync_rate":0.001}`, "config.sync_rate", 503},
		{"rate-limiting", `{"minute":1,"policy":"redis","redis":{"host":"127.0.0.1"}}`, "proxy's own machine", 503},
		{"response-ratelimiting", `{}`, "config.limits", 503},
		{"ldap-auth", `{"ldap_host":"a","base_dn":"b","attribute":"c","ldaps":true,"start_tls":true}`, "config.start_tls", 503},
		{"session", `{"storage":"kong","secret":"s"}`, "config.storage", 503},
		{"session", `{}`, "config.secret", 200},
		{"openid-connect", `{"issuer":"https://idp.test","auth_methods":["introspection"]}`, "config.auth_methods", 503},
		{"openid-connect", `{"issuer":"https://idp.test","verify_signature":false}`, "config.verify_signature", 503},
		{"openid-connect", `{"issuer":"https://idp.test","client_id":["public"]}`, "config.session_secret", 503},
		{"oauth2", `{}`, "openid-connect", 503},
		{"pre-function", `{}`, "auth-url", 503},
		{"file-log", `{"path":"/var/log/requests"}`, "/dev/stdout", 200},
		{"statsd", `{}`, "proxy's own machine", 200},
		{"syslog", `{}`, "--syslog-address", 200},
		{"loggly", `{}`, "http-log", 200},
	} {
		assert.Contains(t, r.findingOf(named(c.plugin, c.config)), c.says)
		assert.Equal(t, c.status, r.get("/").Status, c.plugin+c.config)
	}
}

func TestNamesThatResolveToTheProxysMachineAreNotDialled(t *testing.T) {
	var resolved atomic.Int64
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) {
		o.Metrics, o.Resolve = registry, func(context.Context, string) ([]netip.Addr, error) {
			resolved.Add(1)
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
	})
	for name, config := range map[string]string{
		"rate-limiting":  `{"year":1,"fault_tolerant":false,"policy":"redis","redis":{"host":"inner.test"}}`,
		"ldap-auth":      `{"ldap_host":"inner.test","base_dn":"dc=test","attribute":"uid"}`,
		"openid-connect": `{"issuer":"http://inner.test","client_id":["a"],"client_secret":["b"]}`,
	} {
		r.plugged(named(name, config))
		assert.Equal(t, 500, r.get("/", "Authorization: ldap YTpi").Status, name)
	}
	const once = `"queue":{"max_retry_time":0,"max_coalescing_delay":0}`
	r.plugged(named("request-termination", ""), named("http-log", `{"http_endpoint":"http://inner.test",`+once+`}`), named("statsd", `{"host":"inner.test",`+once+`}`),
		named("tcp-log", `{"host":"inner.test","port":1}`), named("udp-log", `{"host":"inner.test","port":1}`),
		named("opentelemetry", `{"traces_endpoint":"http://inner.test","sampling_rate":1,`+once+`}`))
	r.get("/")
	require.Eventually(t, func() bool { return total(t, registry, "signalbox_proxy_export_dropped_total") == 5 }, patience, tick)
	assert.GreaterOrEqual(t, resolved.Load(), int64(8))
	assert.Zero(t, r.dials.Load())
}

func TestVaultReferences(t *testing.T) {
	environment := map[string]string{"HOOK_KEY": "plain", "HOOK_JSON": `{"key":"inner"}`, "PRIVATE": "private"}
	vault := kongplugin.Vault{
		Names:     []string{"HOOK_*"},
		LookupEnv: func(name string) (string, bool) { return environment[name], environment[name] != "" },
	}
	r := newRig(t)
	hook := func(reference string) routing.Plugin {
		return translated(named("standard-webhooks", `{"secret_v1":"{vault://`+reference+`}"}`), vault)
	}
	for reference, secret := range map[string]string{"env/hook-key": "plain", "env/key?prefix=hook_": "plain", "env/hook-json/key": "inner"} {
		r.plugged(hook(reference))
		assert.Equal(t, 200, r.webhook(secret, time.Now(), "{}").Status, reference)
	}
	for reference, says := range map[string]string{
		"env/private": "--kong-vault-env", "env/hook-none": "HOOK_NONE", "env/hook-json/other": "does not have", "aws/hook-key": "configPatches",
	} {
		assert.Contains(t, r.findingOf(hook(reference)), says)
		assert.Equal(t, 503, r.get("/").Status)
	}
	// As in Kong, other fields are plain text.
	r.plugged(named("request-termination", `{"message":"{vault://env/hook-key}"}`))
	assert.Equal(t, "503 {vault://env/hook-key}", r.get("/").message())
}

func TestALimitFollowsRedisToItsNewPrimary(t *testing.T) {
	old, successor := servers.Redis(t), servers.Redis(t)
	r := replicas(t, 1, old.Address)[0]
	r.plugged(named("rate-limiting", `{"year":3,"fault_tolerant":false,`+onRedis+`}`))
	require.Equal(t, 200, r.get("/").Status)

	// The port is closed, so the old primary keeps its data and turns read-only.
	_, port, _ := net.SplitHostPort(servers.FreeAddress(t))
	require.NoError(t, redisAt(t, old.Address).Do(t.Context(), "REPLICAOF", "127.0.0.1", port).Err())
	r.mu.Lock()
	r.pods["10.0.0.1:8080"] = successor.Address
	r.mu.Unlock()
	assert.Equal(t, map[int]int{200: 3, 429: 37}, statuses([]*rig{r}, 40))
}
