package proxy_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

func redisAt(t *testing.T, address string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address, Protocol: 2})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// limitedBy returns a proxy that allows each X-User two requests, and counts them in the store. It can dial the servers, which name each other.
func limitedBy(t *testing.T, store string, addresses ...string) *rig {
	r := newRig(t, func(o *proxy.Options) { o.RateLimitStore = store })
	r.mu.Lock()
	for _, address := range addresses {
		r.pods[address] = address
	}
	r.mu.Unlock()
	r.plugged(named("rate-limiting", `{"month":2,"year":2,"policy":"cluster","fault_tolerant":false,"limit_by":"header","header_name":"X-User"}`))
	return r
}

func threeStatuses(r *rig, user string) []int {
	header := "X-User: " + user
	return []int{r.get("/", header).Status, r.get("/", header).Status, r.get("/", header).Status}
}

func awaitRedis(t *testing.T, want string, ask func(context.Context) *redis.StringCmd) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(ask(t.Context()).Val(), want) }, patience, tick, want)
}

func TestLimitsInARedisCluster(t *testing.T) {
	t.Parallel()
	var (
		addresses, buses []string
		nodes            []*redis.Client
	)
	for i := range 2 {
		_, bus, _ := net.SplitHostPort(servers.FreeAddress(t))
		server := servers.Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-config-file", t.TempDir()+"/nodes.conf")
		node := redisAt(t, server.Address)
		require.NoError(t, node.ClusterAddSlotsRange(t.Context(), i*8192, i*8192+8191).Err())
		addresses, buses, nodes = append(addresses, server.Address), append(buses, bus), append(nodes, node)
	}
	host, port, _ := net.SplitHostPort(addresses[1])
	require.NoError(t, nodes[0].Do(t.Context(), "CLUSTER", "MEET", host, port, buses[1]).Err())
	for _, node := range nodes {
		awaitRedis(t, "cluster_state:ok", node.ClusterInfo)
	}

	r := limitedBy(t, "redis://"+addresses[0]+"?cluster=true", addresses...)
	for user := range strings.SplitSeq("abcdefghij", "") {
		assert.Equal(t, []int{200, 200, 429}, threeStatuses(r, user), user)
	}
	for _, node := range nodes {
		assert.Positive(t, node.DBSize(t.Context()).Val())
	}
}

func TestLimitsFollowSentinelToANewPrimary(t *testing.T) {
	t.Parallel()
	primary := servers.Redis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Address)
	replica := servers.Redis(t, "--replicaof", host, port)
	awaitRedis(t, "master_link_status:up", func(ctx context.Context) *redis.StringCmd {
		return redisAt(t, replica.Address).Info(ctx, "replication")
	})
	sentinel := servers.Sentinel(t, "limits", primary.Address)

	r := limitedBy(t, "redis://"+sentinel.Address+"?master_name=limits", sentinel.Address, primary.Address, replica.Address)
	require.Equal(t, []int{200, 200, 429}, threeStatuses(r, "ada"))

	control := redisAt(t, sentinel.Address)
	require.Eventually(t, func() bool { return control.Do(t.Context(), "SENTINEL", "FAILOVER", "limits").Err() == nil }, patience, tick)
	awaitRedis(t, "address="+replica.Address, func(ctx context.Context) *redis.StringCmd { return control.Info(ctx, "sentinel") })
	primary.Stop()
	require.Eventually(t, func() bool { return r.get("/", "X-User: ada").Status == 429 }, patience, tick, "the count has moved too")
	assert.Equal(t, []int{200, 200, 429}, threeStatuses(r, "bob"))
}

func TestAStoreWithAWrongQueryStopsTheStart(t *testing.T) {
	for _, store := range []string{
		"redis://a?cluster=yes", "redis://a?addr=b:1", "redis://a?cluster=true&addr=b", "redis://a?cluster=true&master_name=m", "redis://a/1?cluster=true",
	} {
		var options proxy.Options
		options.RateLimitStore = store
		_, err := proxy.New(new(routetable.Table[*proxy.Program]), options)
		assert.ErrorContains(t, err, "--rate-limit-store", store)
	}
}
