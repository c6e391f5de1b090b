// Package flow is one request on its way through the proxy, as filters and plugins see it.
package flow

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/upstream"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Step acts on a request. It returns nil to pass it on, or else the answer.
type Step interface {
	Run(f *Flow) *http.Response
}

// Flow belongs to its request's goroutine.
type Flow struct {
	// Values describe the request as it came, but share Header with Out.
	routing.Values
	// Out is what the backend will be asked.
	Out upstream.Request
	// Context ends when the client leaves.
	Context context.Context //nolint:containedctx // A Flow is one request.
	Started time.Time
	Dialect routing.Dialect
	Owner   *report.Object
	Route   *routing.Route
	Backend *routing.Backend
	// Trusted is true if the peer's forwarded headers are believed.
	Trusted bool
	// EndpointHost sends the endpoint's address as Host.
	EndpointHost bool
	// NoEndpoints is set when the backend had nowhere to send the request.
	NoEndpoints bool
	// Endpoint is the address that was asked last, and Waited how long the backend took to answer.
	Endpoint string
	Waited   time.Duration
	// Received and Sent count the bodies' bytes, and Status is what the client got. They are set for [Flow.OnDone].
	Received, Sent int64
	Status         int

	onResponse []func(*http.Response)
	onDone     []func()
}

// OnResponse has edit see the response, whoever makes it. The last one added runs first.
func (f *Flow) OnResponse(edit func(*http.Response)) { f.onResponse = append(f.onResponse, edit) }

// OnDone has done run when the response has been sent, or given up.
func (f *Flow) OnDone(done func()) { f.onDone = append(f.onDone, done) }

// EditResponse runs what OnResponse was given.
func (f *Flow) EditResponse(response *http.Response) {
	for _, edit := range slices.Backward(f.onResponse) {
		edit(response)
	}
}

// Done runs what OnDone was given.
func (f *Flow) Done() {
	for _, done := range slices.Backward(f.onDone) {
		done()
	}
}

// Secure reports whether the client used HTTPS.
func (f *Flow) Secure() bool { return f.Scheme == "https" }

// URL is the request's address as the client sent it.
func (f *Flow) URL() string { return f.Scheme + "://" + f.Authority + f.RequestURI }

// First returns a header's first value. The name is in canonical form.
func First(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// DropHeader removes a header, and the spellings with underscores that CGI-style backends take for it.
func DropHeader(header http.Header, name string) {
	for key := range header {
		if len(key) == len(name) && strings.EqualFold(strings.ReplaceAll(key, "_", "-"), strings.ReplaceAll(name, "_", "-")) {
			delete(header, key)
		}
	}
}

// NewID returns 32 random hex digits. They tell requests apart, and guard nothing.
func NewID() string {
	var raw [16]byte
	binary.LittleEndian.PutUint64(raw[:], rand.Uint64())  //nolint:gosec // Not a secret.
	binary.LittleEndian.PutUint64(raw[8:], rand.Uint64()) //nolint:gosec // Not a secret.
	var text [32]byte
	hex.Encode(text[:], raw[:])
	return string(text[:])
}
