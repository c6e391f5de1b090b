package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func TestRestartWithManyIngresses(t *testing.T) {
	const count = 2000
	e := parallel(t)
	e.Backend("web")
	each := func(do func(name string) error) {
		var group errgroup.Group
		group.SetLimit(8)
		// Last first, since the last to be listed is the likeliest to be missing.
		for i := count - 1; i >= 0; i-- {
			group.Go(func() error { return do(fmt.Sprintf("app-%04d", i)) })
		}
		require.NoError(t, group.Wait())
	}
	each(func(name string) error {
		ingress := harness.Ingress(name, name+".test", "/", "web")
		ingress.Namespace = e.Namespace
		return e.Client.Create(t.Context(), ingress)
	})

	first := startLeader(e)
	// In steps, so that a slow machine passes while client-go's default of 5 writes a second would not.
	for target := 500.0; target <= count; target += 500 {
		e.Await("status to be written", func() error {
			written, _ := first.Metric("signalbox_status_writes_total", `result="success"`)
			return harness.Want(written >= target, "%v of %d are", written, count)
		})
	}
	first.Stop()

	second := e.LaunchManager(e.Credentials(e.Roles("--leader-elect")...), "--leader-elect")
	for deadline := time.Now().Add(harness.Timeout); second.Ready() != nil; {
		require.True(t, time.Now().Before(deadline), "the manager is not ready")
	}
	each(func(name string) error {
		response, err := second.Do(t.Context(), "http://"+name+".test/")
		if err != nil {
			return err
		}
		return fromWeb(response)
	})

	// A term looks at every object before any that comes later.
	second.AwaitMetric(1, leaderMetric)
	e.AwaitAddresses(route(e, "later"), harness.PublishedAddress)
	for _, write := range second.Writes() {
		assert.Contains(t, write, "/ingresses/later/status")
	}
	assert.NotEmpty(t, second.Writes())
}
