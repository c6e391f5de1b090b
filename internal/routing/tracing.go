package routing

import (
	"time"
)

// Tracing is a route's own say in whether and how its requests are traced.
type Tracing struct {
	Mode TracingMode
	// IgnoreCaller starts a new trace, whatever the request's headers say.
	IgnoreCaller bool
	// Operation names the request's span. Without it, the method and the route do.
	Operation Template
	// Export is nil for the process's own settings.
	Export *TraceExport
}

// TracingMode is whether a route is traced.
type TracingMode uint8

// The modes.
const (
	TraceAsProcess TracingMode = iota
	TraceOn
	TraceOff
)

// TraceExport is an administrator's collector, which takes OTLP over gRPC in plain text.
type TraceExport struct {
	Address, Service string
	// Ratio of traces is recorded, unless ParentBased and the caller has decided.
	Ratio                float64
	ParentBased          bool
	QueueSize, BatchSize int
	BatchDelay           time.Duration
}
