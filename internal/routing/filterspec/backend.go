package filterspec

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Mirror sends a copy of a share of the requests elsewhere, and ignores the answer.
type Mirror struct {
	Backend routing.Backend
	// Share is between 0 and 1.
	Share  float64
	NoBody bool
}

// BodyLimit answers 413 to a larger request body.
type BodyLimit struct {
	Bytes int64
	// BeforeBackend reads a body of unknown length ahead, so that the backend sees none that is too large.
	BeforeBackend bool
	// FailExpectation answers 417 instead to a client that waits for 100 Continue.
	FailExpectation bool
	// LengthRequired, when set, is the message of a 411 to a request that has neither a length nor a chunked body.
	LengthRequired routing.Template
	Message        routing.Template
}

// BufferRequest reads the whole body before the backend is asked.
type BufferRequest struct{}

// ErrorPages has another backend answer in place of the listed statuses, and
// when the route's backend has no endpoints.
type ErrorPages struct {
	Statuses []int
	Backend  routing.Backend
	// OwnOnly passes the backend's errors on. ListedOnly leaves a backend without endpoints to its 503.
	OwnOnly, ListedOnly bool
	// FromClient asks for the page with the client's own headers and host, and hides the Server header of the page.
	FromClient bool
}

// FilterName implements [Filter].
func (*Mirror) FilterName() string { return "mirror" }

// FilterName implements [Filter].
func (*BodyLimit) FilterName() string { return "body-limit" }

// FilterName implements [Filter].
func (*BufferRequest) FilterName() string { return "buffer-request" }

// FilterName implements [Filter].
func (*ErrorPages) FilterName() string { return "error-pages" }

// FastCGIParams are sent to a backend that speaks [FastCGI], beside the request's headers.
type FastCGIParams struct {
	Params map[string]routing.Template
	// ForDirectory replaces some of them when the path ends in a slash.
	ForDirectory map[string]routing.Template
}

// FilterName implements [Filter].
func (*FastCGIParams) FilterName() string { return "fastcgi-params" }

// ProxyPass answers by asking another backend than the route's.
type ProxyPass struct {
	// Backend's Address is empty if URL has variables, and each request then names its own.
	Backend routing.Backend
	// URL's path, if it has one, is sent in place of the request's. With Replaces it stands only for that prefix.
	URL      routing.Template
	Replaces string
	// OwnBackend sends the URL's path to the route's own backend. Backend is then unused.
	OwnBackend bool
	// KeepHost sends the Host that earlier filters have set, in place of the URL's.
	KeepHost bool
	Timeouts routing.Timeouts
}

// FilterName implements [Filter].
func (*ProxyPass) FilterName() string { return "proxy-pass" }
