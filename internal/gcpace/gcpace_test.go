package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPercentFor(t *testing.T) {
	for base, want := range map[uint64]int{0: 300, 2 << 20: 300, 6 << 20: 200, 12 << 20: 100, 24 << 20: 50, 8 << 30: 50} {
		assert.Equal(t, want, percentFor(base), "%d bytes", base)
	}
}

func TestTheUsersSettingsWin(t *testing.T) {
	for _, set := range [][2]string{{"100", ""}, {"", "1GiB"}} {
		t.Setenv("GOGC", set[0])
		t.Setenv("GOMEMLIMIT", set[1])
		assert.False(t, Start(), set)
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	require.True(t, Start())
	await := func(percent uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			current := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(current)
			return current[0].Value.Uint64() == percent
		}, time.Minute, time.Millisecond)
	}
	table := make([]byte, 4*leastRoom)
	await(leastPercent)
	runtime.KeepAlive(table)
	await(mostPercent)
}
