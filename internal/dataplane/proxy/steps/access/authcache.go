package access

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/caching"
)

// maxCachedHeaders bounds the headers of an answer that is kept.
const maxCachedHeaders = 4 << 10

// allowCaching says for how long, and for which requests, the answer holds.
func (v *authResponse) allowCaching(question, reply http.Header, configured time.Duration, now time.Time) {
	vary := caching.ListedValues(reply["Vary"])
	lifetime := caching.LifetimeOf(reply, configured, now)
	if lifetime <= 0 || len(reply["Set-Cookie"]) > 0 || slices.Contains(vary, "*") || len(fmt.Sprint(v.header, vary)) > maxCachedHeaders {
		return
	}
	v.expires, v.vary, v.variant = now.Add(lifetime), vary, caching.VariantOf(question, vary)
}
