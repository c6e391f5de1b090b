package limit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var start = time.Date(2030, time.January, 31, 23, 59, 58, 0, time.UTC)

func TestBucketsRefill(t *testing.T) {
	var (
		buckets Buckets
		taken   []bool
	)
	for _, millis := range []int{0, 0, 0, 0, 999, 1000, 1000, 60_000, 60_000, 60_000, 60_000} {
		taken = append(taken, buckets.Take("ns", KeyOf("a"), start.Add(time.Duration(millis)*time.Millisecond), time.Second, 2))
	}
	assert.Equal(t, []bool{true, true, true, false, false, true, false, true, true, true, false}, taken)
}

func TestWindowsFollowTheCalendarAndDoNotCountRefusals(t *testing.T) {
	var windows Windows
	for _, c := range []struct {
		second int
		left   Counts
		ok     bool
	}{
		{0, Counts{Month: 1}, true}, {0, Counts{Month: 1}, false}, {1, Counts{}, true}, {2, Counts{Month: 1}, true},
		{3, Counts{}, true}, {4, Counts{Second: 1}, false},
	} {
		left, ok, _ := windows.Take(Usage{Now: start.Add(time.Duration(c.second) * time.Second), Limits: &Counts{Second: 1, Month: 2}, Amount: 1})
		assert.Equal(t, []any{c.left, c.ok}, []any{left, ok}, c.second)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var buckets Buckets
	for caller := range 2 * Capacity {
		buckets.Take("ns", KeyOf(caller), start, time.Hour, 0)
	}
	kept := 0
	for i := range buckets.full.shards {
		kept += buckets.full.shards[i].entries.Size()
	}
	assert.Equal(t, Capacity, kept)

	var slots Slots
	assert.Equal(t, []bool{true, false}, []bool{slots.Take(KeyOf(1), 1), slots.Take(KeyOf(1), 1)})
	slots.Return(KeyOf(1))
	assert.Empty(t, slots.taken)
}
