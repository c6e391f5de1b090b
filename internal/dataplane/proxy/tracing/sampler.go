package tracing

import (
	"encoding/binary"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Sample returns the context of a span under the caller's, which may be zero. The decision follows from the trace's ID, so replicas agree.
func Sample(s filterspec.Sampler, caller Context) Context {
	if caller.Trace == (TraceID{}) {
		caller.Trace, caller.Span = NewTraceID(len(caller.Trace)), SpanID{}
	}
	if !s.ParentBased || caller.Sampling == Undecided {
		caller.Sampling = samplingOf(binary.BigEndian.Uint64(caller.Trace[8:])>>1 < uint64(s.Ratio*(1<<63)))
	}
	return caller.Child()
}
