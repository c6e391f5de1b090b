package gcpace

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPercentFor(t *testing.T) {
	for base, want := range map[uint64][2]int{0: {75, 800}, 6 << 20: {50, 533}, 20 << 20: {15, 160}, 8 << 30: {15, 50}} {
		assert.Equal(t, want, [2]int{quiet.percentFor(base), busy.percentFor(base)}, "%d bytes", base)
	}
}

func TestOnlyFrequentCyclesMakeThePaceBusy(t *testing.T) {
	p, now := &pacer{pace: quiet}, time.Now()
	after := func(cycles int, gap time.Duration) pace {
		for range cycles {
			now = now.Add(gap)
			p.collected(now)
		}
		return p.pace
	}
	assert.Equal(t, quiet, after(100, 10*time.Second))
	assert.Equal(t, quiet, after(5, time.Second), "a burst")
	assert.Equal(t, busy, after(busyCycles, time.Second))
	assert.Equal(t, busy, after(100, 10*time.Second), "more room spaces the same traffic's cycles out")
	assert.Equal(t, quiet, after(1, 2*time.Minute))
}

func TestTheUsersSettingsWin(t *testing.T) {
	for _, set := range [][2]string{{"100", ""}, {"", "1GiB"}} {
		t.Setenv("GOGC", set[0])
		t.Setenv("GOMEMLIMIT", set[1])
		assert.False(t, Start(nil), set)
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	var ready atomic.Bool
	require.True(t, Start(ready.Load))
	await := func(percent uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			current := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(current)
			return current[0].Value.Uint64() == percent
		}, time.Minute, time.Millisecond)
	}
	table := make([]byte, 3*busy.bytes)
	for range 2 * busyCycles {
		await(quiet.percent)
	}
	ready.Store(true)
	await(busy.percent)
	runtime.KeepAlive(table)
	await(100 * busy.bytes / smallestHeap)
}
