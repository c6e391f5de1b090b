package serve

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// refusal is the answer to a request that is not routed.
type refusal struct {
	status int
	cause  exchange.Cause
}

var (
	malformed          = &refusal{http.StatusBadRequest, exchange.MalformedRequest}
	unknownExpectation = &refusal{http.StatusExpectationFailed, exchange.MalformedRequest}
	longLine           = &refusal{http.StatusRequestURITooLong, exchange.HeadTooLarge}
	longHead           = &refusal{http.StatusRequestHeaderFieldsTooLarge, exchange.HeadTooLarge}
	noRoom             = &refusal{http.StatusServiceUnavailable, exchange.RequestBudget}
	looping            = &refusal{http.StatusLoopDetected, exchange.LoopDetected}
	forbiddenMethod    = &refusal{http.StatusMethodNotAllowed, exchange.MethodNotAllowed}
	// serverOptions answers OPTIONS *, which asks about no resource.
	serverOptions = &refusal{http.StatusOK, exchange.NoRoute}
)
