package nginx

import (
	"cmp"
	"net"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// tracingPolicy is nil if the Ingress is traced as any other object is.
func (t *translation) tracingPolicy() *routing.Tracing {
	tracing := t.Tracing
	c := &t.cluster.Collector
	if tracing.Mode == routing.TraceAsProcess && !tracing.IgnoreCaller && tracing.Operation == nil {
		return nil
	}
	if tracing.Mode != routing.TraceOn || c.Host == "" {
		return &tracing
	}
	tracing.Export = &routing.TraceExport{
		Address: net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, 4317))), Service: cmp.Or(c.Service, "nginx"), Ratio: 1, ParentBased: !c.IgnoreParent,
		QueueSize: cmp.Or(c.QueueSize, 2048), BatchSize: cmp.Or(c.BatchSize, 512), BatchDelay: time.Duration(cmp.Or(c.DelayMillis, 5000)) * time.Millisecond,
	}
	switch c.Sampler {
	case "AlwaysOff":
		tracing.Export.Ratio = 0
	case "TraceIdRatioBased":
		tracing.Export.Ratio = *cmp.Or(c.Ratio, new(0.01))
	}
	return &tracing
}
