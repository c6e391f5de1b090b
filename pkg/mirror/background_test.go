package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// running is an Engine on its own goroutine. It serves what a function makes of each ConfigMap.
type running struct {
	rt *suite.Runtime

	mu             sync.Mutex
	put, committed map[string]string
}

func (r *running) Put(owner *report.Object, output string)  { r.put[owner.Name] = output }
func (r *running) Remove(id report.ID)                      { delete(r.put, id.Name) }
func (*running) Outcome(report.ID) (bool, []report.Finding) { return true, nil }

func (r *running) Commit() []report.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.committed = maps.Clone(r.put)
	return nil
}

// servedAfter lets the time pass.
func (r *running) servedAfter(wait time.Duration, name string) string {
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.committed[name]
}

func (r *running) offer(namespace, name string) {
	r.rt.Watches.Offer(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}

func run(t *testing.T, translate func(*corev1.ConfigMap, read.Memo) string) *running {
	rt, err := suite.New(suite.Options{AddToScheme: corev1.AddToScheme})
	require.NoError(t, err)
	r := &running{rt: rt, put: map[string]string{}}
	engine := NewEngine[string](rt, r)
	route := &Route[corev1.ConfigMap, string]{
		Kind:      kind.New[corev1.ConfigMap](kind.Info{Version: "v1", Kind: "ConfigMap"}),
		Translate: suite.Bind(translate, func(s *suite.Injector) read.Memo { return s.Memo }),
	}
	require.NoError(t, rt.Setup([]suite.Row{{Identity: "maps", Register: route.Register}}))
	rt.Watches.FinishOffers()
	var engines sync.WaitGroup
	engines.Go(func() { _ = engine.run(t.Context()) })
	t.Cleanup(engines.Wait)
	synctest.Wait()
	return r
}

func TestSlowWorkHoldsUpNoOtherObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		computed := 0
		r := run(t, func(m *corev1.ConfigMap, memo read.Memo) string {
			if m.Name == "quick" {
				return "served"
			}
			result, _ := Compute(memo, m.Namespace, "one text", func(text string) string {
				computed++
				time.Sleep(time.Minute)
				return text + ", compiled"
			})
			return result
		})
		r.offer("a", "first")
		r.offer("a", "second")
		r.offer("a", "quick")
		assert.Equal(t, "served", r.servedAfter(0, "quick"))
		assert.Empty(t, r.servedAfter(0, "first"))
		assert.Equal(t, "one text, compiled", r.servedAfter(time.Minute, "first"))
		assert.Equal(t, "one text, compiled", r.servedAfter(0, "second"))
		assert.Equal(t, 1, computed)
	})
}

func TestOneNamespacesManyChangesDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := run(t, func(*corev1.ConfigMap, read.Memo) string {
			time.Sleep(10 * time.Millisecond)
			return "served"
		})
		for i := range 1000 {
			r.offer("busy", fmt.Sprint(i))
		}
		r.offer("other", "new")
		assert.Equal(t, "served", r.servedAfter(100*time.Millisecond, "new"))
		assert.Equal(t, "served", r.servedAfter(11*time.Second, "999"))
	})
}

func TestAFailedFetchIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovers := time.Now().Add(time.Minute)
		r := run(t, func(_ *corev1.ConfigMap, memo read.Memo) string {
			value, err := Fetch(memo, "key", func(context.Context) (string, error) {
				if time.Now().Before(recovers) {
					return "", errors.New("down")
				}
				return "fetched", nil
			})
			return fmt.Sprint(value, " ", err)
		})
		r.offer("a", "reader")
		assert.Equal(t, " down", r.servedAfter(time.Second, "reader"))
		assert.Equal(t, "fetched <nil>", r.servedAfter(2*time.Minute, "reader"))
	})
}
