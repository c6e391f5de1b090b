package budget

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var ada, eve = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// fill takes all that the account can get.
func fill(account *Account, priority Priority) (taken int64) {
	for account.Take(1, priority) {
		taken++
	}
	return taken
}

func TestEachPriorityLeavesRoomForTheNext(t *testing.T) {
	b := NewBytes(640)
	account := &Account{From: b, Owner: OwnerOf("a", ada)}
	assert.EqualValues(t, 210, fill(account, Low))
	assert.EqualValues(t, 140, fill(account, Normal))
	assert.EqualValues(t, 70, fill(account, High))
	assert.EqualValues(t, 350, b.Most(Normal))
	account.Close()
	assert.Zero(t, b.Used())
	assert.Empty(t, b.held)
	assert.False(t, account.Take(1, High), "a late reader must not take what nobody will return")
}

func TestNoOwnerUsesUpABudget(t *testing.T) {
	b := NewBytes(64_000)
	fill(&Account{From: b, Owner: OwnerOf("a", eve)}, High)
	assert.Positive(t, fill(&Account{From: b, Owner: OwnerOf("a", ada)}, High), "another client of the namespace")
	for i := range 200 {
		fill(&Account{From: b, Owner: OwnerOf("a", netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}))}, High)
	}
	assert.Greater(t, fill(&Account{From: b, Owner: OwnerOf("b", eve)}, Low), int64(5000), "another namespace, even for what it could do without")
}

func TestOneIPv6SubscriberIsOneClient(t *testing.T) {
	assert.Equal(t, OwnerOf("a", netip.MustParseAddr("2001:db8::1")), OwnerOf("a", netip.MustParseAddr("2001:db8::2:1")))
	assert.NotEqual(t, OwnerOf("a", netip.MustParseAddr("2001:db8::1")), OwnerOf("a", netip.MustParseAddr("2001:db8:0:1::1")))
}

func TestAClaimCanWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBytes(640)
		first, second := &Account{From: b}, &Account{From: b}
		fill(first, Normal)
		time.AfterFunc(time.Second, first.Close)
		began := time.Now()
		assert.NoError(t, second.Await(t.Context(), 100, Normal))
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestAFullCacheForgetsTheLargestNamespacesEntries(t *testing.T) {
	c := NewCache[int, string](100)
	for key := range 30 {
		c.Add("quiet", key, "kept")
	}
	for key := 30; key < 1000; key++ {
		c.Add("flooded", key, "passing")
	}
	for key := range 30 {
		value, _ := c.Get(key)
		assert.Equal(t, "kept", value)
	}
	assert.Equal(t, 100, c.size)
	_, found := c.Get(30)
	assert.False(t, found)
}

func second() { time.Sleep(time.Second) }

func TestWorkKeepsToItsShare(t *testing.T) {
	for processors, want := range map[float64]time.Duration{0.5: 15 * time.Second, 1: 8 * time.Second, 4: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			c, began := NewCPU(processors), time.Now()
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() { assert.NoError(t, do(t.Context(), c, OwnerOf("a", eve), second)) })
			}
			all.Wait()
			assert.Equal(t, want, time.Since(began))
			assert.Empty(t, c.queues)
		})
	}
}

func do(ctx context.Context, c *CPU, owner Owner, work func()) error {
	endTurn, err := c.Await(ctx, owner)
	if err == nil {
		work()
		endTurn()
	}
	return err
}

func TestOthersDoNotWaitBehindOneClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCPU(1)
		ctx, leave := context.WithCancel(t.Context())
		var (
			all   sync.WaitGroup
			order []string
		)
		ask := func(ctx context.Context, name string, owner Owner) {
			all.Go(func() { _ = do(ctx, c, owner, func() { second(); order = append(order, name) }) })
			synctest.Wait()
		}
		for range 100 {
			ask(ctx, "flood", OwnerOf("a", eve))
		}
		ask(t.Context(), "another client", OwnerOf("a", ada))
		ask(t.Context(), "another namespace", OwnerOf("b", eve))
		time.Sleep(3500 * time.Millisecond)
		leave()
		all.Wait()
		assert.Equal(t, []string{"flood", "another namespace", "another client", "flood"}, order, "and no work starts for those who left")
	})
}
