package suite

import "github.com/prometheus/client_golang/prometheus"

// Reconciles counts the runs of one row.
type Reconciles struct{ Success, Error prometheus.Counter }

// Count adds one run.
func (r Reconciles) Count(err error) {
	if err != nil {
		r.Error.Inc()
	} else {
		r.Success.Inc()
	}
}

// Reconciles returns a row's counters, which start at zero.
func (rt *Runtime) Reconciles(row Row) Reconciles {
	return Reconciles{
		Success: rt.reconciles.WithLabelValues(row.Suite, row.Kind.Kind, "success"),
		Error:   rt.reconciles.WithLabelValues(row.Suite, row.Kind.Kind, "error"),
	}
}

func (rt *Runtime) registerMetrics() {
	rt.reconciles = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "signalbox_reconciles_total",
		Help: "Runs of each row's reconciler.",
	}, []string{"suite", "kind", "result"})
	leading := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "signalbox_leader",
		Help: "1 while this replica is the one that writes.",
	}, func() float64 {
		if rt.Terms.Leading() {
			return 1
		}
		return 0
	})
	rt.Metrics.MustRegister(rt.reconciles, leading, rt.Watches)
}
