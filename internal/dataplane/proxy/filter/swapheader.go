package filter

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type swapHeader struct{ *routing.SwapHeader }

func (s swapHeader) Run(f *flow.Flow) *http.Response {
	if f.Header.Get(s.Name) == s.From {
		f.Header.Set(s.Name, s.To)
	}
	return nil
}
