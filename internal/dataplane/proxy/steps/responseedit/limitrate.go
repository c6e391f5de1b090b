package responseedit

import (
	"context"
	"io"
	"math"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineEdit(func(spec *filterspec.LimitRate, x *exchange.Exchange, response *message.Response) {
	if response.StatusCode != http.StatusSwitchingProtocols {
		// As in nginx, the first second's share goes at once.
		limiter := rate.NewLimiter(rate.Limit(spec.BytesPerSecond), int(min(spec.BytesPerSecond, math.MaxInt32)))
		response.Body = &slowBody{response.Body, x.Context, limiter, spec.After}
	}
})

type slowBody struct {
	io.ReadCloser
	ctx     context.Context
	limiter *rate.Limiter
	free    int64
}

func (b *slowBody) Read(p []byte) (int, error) {
	if b.free > 0 {
		n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.free)])
		b.free -= int64(n)
		return n, err
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), b.limiter.Burst())])
	if waitErr := b.limiter.WaitN(b.ctx, n); waitErr != nil {
		return 0, waitErr
	}
	return n, err
}
