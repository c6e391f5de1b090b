package backoff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
)

func TestDelayDoublesUpToTheMaximumAndNeverOverflows(t *testing.T) {
	retry := backoff.Exponential{First: time.Second, Max: 5 * time.Second}
	for failures, seconds := range map[int]float64{0: 1, 1: 2, 2: 4, 3: 5, 40: 5, 100_000: 5} {
		assert.Equal(t, seconds, retry.Delay(failures).Seconds(), "after %d", failures)
	}
}
