package filter

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
)

type bufferRequest struct{}

// Run leaves a gRPC stream alone, whose client may be waiting for an answer.
func (bufferRequest) Run(f *flow.Flow) *http.Response {
	if f.Out.Duplex {
		return nil
	}
	if err := f.SpoolBody(); err != nil {
		return f.FailBody(err)
	}
	return nil
}
