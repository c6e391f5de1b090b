package manager

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var expiryDesc = prometheus.NewDesc("signalbox_certificate_expiry_timestamp_seconds",
	"When each served certificate expires, by its Secret.", []string{"namespace", "secret"}, nil)

// certificateExpiry reads the table when scraped, so that no series outlives its certificate.
type certificateExpiry[P any] struct{ table *routetable.Table[P] }

func (certificateExpiry[P]) Describe(descs chan<- *prometheus.Desc) { descs <- expiryDesc }

func (c certificateExpiry[P]) Collect(metrics chan<- prometheus.Metric) {
	seen := map[report.ID]bool{}
	collect := func(pair *routing.KeyPair) {
		if pair == nil || seen[pair.Source.ID] {
			return
		}
		seen[pair.Source.ID] = true
		metrics <- prometheus.MustNewConstMetric(expiryDesc, prometheus.GaugeValue,
			float64(pair.TLS.Leaf.NotAfter.Unix()), pair.Source.Namespace, pair.Source.Name)
	}
	for certificate := range c.table.AllCertificates() {
		collect(certificate.KeyPair)
	}
	for listener := range c.table.AllListeners() {
		for _, pair := range listener.Certificates {
			collect(pair)
		}
	}
}
