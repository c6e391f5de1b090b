package limit

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFewRequestsWaitForAFrozenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 2 * time.Second
		b := &breaker{patience: timeout / 4}
		waited := 0
		for range 300 {
			if b.begin() {
				waited++
				time.AfterFunc(timeout, func() { b.end(true) })
			}
			time.Sleep(100 * time.Millisecond)
		}
		assert.LessOrEqual(t, waited, 6+10, "those of the first half second, and then one at a time")

		time.Sleep(timeout + rest)
		assert.True(t, b.begin())
		b.end(false)
		for range 2 {
			assert.True(t, b.begin(), "once it answers, all may ask again")
		}
	})
}

func TestAnotherNamespacesCallersResetNoQuota(t *testing.T) {
	var windows Windows
	take := func(namespace string, caller Caller) bool {
		_, ok, _ := windows.Take(Usage{Caller: caller, Namespace: namespace, Now: time.Unix(0, 0), Limits: &Counts{Day: 1}, Amount: 1})
		return ok
	}
	assert.True(t, take("shop", Caller{ID: "shop"}))
	for i := range Capacity + 20_000 {
		take("blog", Caller{ID: "blog", Per: time.Duration(i)})
	}
	assert.False(t, take("shop", Caller{ID: "shop"}))
}
