package events_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/signalbox-dev/signalbox/internal/runtime/events"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var (
	web     = &report.Object{ID: report.ID{Kind: "Ingress", Namespace: "shop", Name: "web"}, Version: "v1", UID: "1"}
	badPath = report.Warnf("Invalid", "path", "is bad")
	badHost = report.Refusef("Invalid", "host", "is bad")
)

// replica is a Recorder with one row.
type replica struct {
	*events.Reporter
	metrics *prometheus.Registry
	write   func(context.Context)
}

func newReplica(api client.Client) replica {
	metrics := prometheus.NewRegistry()
	recorder := events.NewRecorder(logr.Discard(), metrics)
	return replica{recorder.Reporter("ingress", "Ingress"), metrics, recorder.Writer(api, "test")}
}

func (r replica) atFault(t *testing.T) map[string]float64 {
	families, err := r.metrics.Gather()
	require.NoError(t, err)
	counts := map[string]float64{}
	for _, metric := range families[0].GetMetric() {
		counts[metric.GetLabel()[1].GetValue()] = metric.GetGauge().GetValue()
	}
	return counts
}

func written(t *testing.T, api client.Client) []corev1.Event {
	synctest.Wait()
	var list corev1.EventList
	require.NoError(t, api.List(t.Context(), &list))
	return list.Items
}

func TestEachFindingIsOneEventWhoeverLeads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, findings := fake.NewFakeClient(), []report.Finding{badPath, badHost, report.Notef("Aside", "", "no Event")}
		first, second := newReplica(api), newReplica(api)
		first.Set(web, findings)
		second.Set(web, findings)
		assert.Empty(t, written(t, api), "neither leads")

		go first.write(t.Context())
		once := written(t, api)
		require.Len(t, once, 2, "findings that share a reason are not merged")

		time.Sleep(time.Minute)
		first.Set(web, findings)
		go second.write(t.Context())
		assert.Equal(t, once, written(t, api))

		first.Clear(web.ID)
		first.Set(web, findings)
		again := written(t, api)
		require.Len(t, again, 2)
		assert.Equal(t, time.Minute, again[0].LastTimestamp.Sub(again[0].FirstTimestamp.Time), "a fault that comes back is refreshed")

		recreated := *web
		recreated.UID = "2"
		first.Set(&recreated, findings)
		assert.Len(t, written(t, api), 4)
	})
}

func TestAnObjectCountsOnceByItsWorstFinding(t *testing.T) {
	r := newReplica(nil)
	r.Set(web, []report.Finding{badPath, badHost})
	assert.Equal(t, map[string]float64{"refusal": 1, "warning": 0}, r.atFault(t))
	r.Set(web, []report.Finding{badPath})
	assert.Equal(t, map[string]float64{"refusal": 0, "warning": 1}, r.atFault(t))
	r.Clear(web.ID)
	assert.Equal(t, map[string]float64{"refusal": 0, "warning": 0}, r.atFault(t))
}

func TestEventsAreLimitedInNumberAndSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, long := fake.NewFakeClient(), *web
		long.Name = strings.Repeat("a", 199) + "." + strings.Repeat("b", 53)
		var findings []report.Finding
		for i := range 100 {
			findings = append(findings, report.Warnf("Invalid", fmt.Sprint(i), "%s", strings.Repeat("é", 2000)))
		}
		r := newReplica(api)
		r.Set(&long, findings)
		go r.write(t.Context())
		all := written(t, api)
		require.Len(t, all, 20)
		for _, event := range all {
			assert.Empty(t, validation.IsDNS1123Subdomain(event.Name))
			assert.LessOrEqual(t, len(event.Message), 1024)
			assert.True(t, utf8.ValidString(event.Message))
		}
	})
}

func TestAFailedWriteIsRetriedWhileItsFindingStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Minute)
		api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, api client.WithWatch, event client.Object, _ ...client.CreateOption) error {
				if time.Now().Before(back) {
					return errors.New("the API server is away")
				}
				return api.Create(ctx, event)
			},
		}).Build()
		r := newReplica(api)
		r.Set(web, []report.Finding{badPath, badHost})
		go r.write(t.Context())
		require.Empty(t, written(t, api))
		r.Set(web, []report.Finding{badHost})
		time.Sleep(time.Hour)
		all := written(t, api)
		require.Len(t, all, 1)
		assert.Equal(t, badHost.String(), all[0].Message)
	})
}
