package exchange

import (
	"errors"
	"io"
	"time"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Request is what a backend is asked. Header holds no hop-by-hop field, except those of an upgrade and "Te: trailers".
// Its Host and its framing fields are not sent.
type Request struct {
	Method string
	Host   string
	// Path and Query are sent as they are. BareQuery sends "?" before an empty Query.
	Path      string
	Query     string
	BareQuery bool
	Header    *message.Header

	// The body is Held followed by Rest, which may be nil. Length counts both, and is -1 if unknown.
	Held   []byte
	Rest   io.Reader
	Length int64
	// Trailer is nil unless one has been announced.
	Trailer *message.Trailer
	// Pauser is nil unless the client's body, which Rest reads, is one.
	Pauser Pauser

	Upgrade bool
	// Duplex says that the client may rightly fall silent before its body ends.
	Duplex bool
	// Params are for a FastCGI backend.
	Params map[string]string
	// Informer, when set, is given the 1xx responses other than 100 and 101.
	Informer Informer
	// Arena holds the response's head. Without one, the response may be kept for any time.
	Arena *message.Arena

	// Resent is set once the request has been sent again because a reused connection broke.
	Resent bool
	// Connecting is set to how long the last try took to get its connection.
	Connecting time.Duration
}

// ErrPaused means that nothing has come yet. The read can be tried again.
var ErrPaused = errors.New("the client has paused")

// Pauser is a body whose reader can do something else while the client is silent, with no goroutine for that.
type Pauser interface {
	// PauseAfter has reads fail with [ErrPaused] once they have waited that long. Zero has them wait on.
	PauseAfter(wait time.Duration)
}

// Informer passes on an informational response.
type Informer interface {
	Inform(status int, header *message.Header)
}
