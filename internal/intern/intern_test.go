package intern

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAValueIsBuiltOnceAndGoesWithItsLastUser(t *testing.T) {
	var table Table[string, []string]
	builds := 0
	build := func() (*[]string, error) {
		builds++
		return &[]string{"value"}, nil
	}
	_, err := table.Get("key", func() (*[]string, error) { return nil, errors.ErrUnsupported })
	require.ErrorIs(t, err, errors.ErrUnsupported)

	first, _ := table.Get("key", build)
	runtime.GC()
	second, _ := table.Get("key", build)
	require.Same(t, first, second)
	require.Equal(t, 1, builds)

	require.Eventually(t, func() bool {
		runtime.GC()
		table.mu.Lock()
		defer table.mu.Unlock()
		return len(table.values) == 0
	}, 20*time.Second, 10*time.Millisecond)
}
