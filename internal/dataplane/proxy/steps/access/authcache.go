package access

import (
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/caching"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// maxCachedHeaders bounds the headers of an answer that is kept.
const maxCachedHeaders = 4 << 10

// allowCaching says for how long, and for which requests, the answer holds.
func (v *authResponse) allowCaching(question, reply *message.Header, configured time.Duration, now time.Time) {
	vary := caching.ListedValues(reply.Values("Vary"))
	lifetime := caching.LifetimeOf(reply, configured, now)
	if lifetime <= 0 || reply.Has("Set-Cookie") || slices.Contains(vary, "*") || v.header.Size()+len(fmt.Sprint(vary)) > maxCachedHeaders {
		return
	}
	v.expires, v.vary, v.variant = now.Add(lifetime), vary, caching.VariantOf(question, vary)
}
