package exchange

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Why a request's body could not be read.
var (
	ErrBodyTooLarge = errors.New("the request's body is too large")
	ErrClientBody   = errors.New("the client's body is broken")
	ErrClientSilent = errors.New("the client was silent for too long")
)

// BodyStatus is the answer to a fault of the client's body, or zero for any other error.
func BodyStatus(err error) int {
	switch {
	case errors.Is(err, ErrBodyTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrClientSilent):
		return http.StatusRequestTimeout
	case errors.Is(err, ErrClientBody):
		return http.StatusBadRequest
	default:
		return 0
	}
}

// readInto appends to held until the reader ends or has given more than limit. length is -1 if unknown.
// The buffer grows with what arrives, not with what the sender claims.
func readInto(held []byte, from io.Reader, length, limit int64, reserve func(int) bool) (_ []byte, whole bool, err error) {
	for held = slices.Clip(held); int64(len(held)) <= limit; {
		if len(held) == cap(held) {
			size := min(max(2*int64(cap(held)), 4<<10), limit+1)
			if length >= int64(len(held)) {
				size = min(size, length+1)
			}
			if !reserve(int(size) - cap(held)) {
				return held, false, ErrNoRoom
			}
			held = append(make([]byte, 0, size), held...)
		}
		n, err := from.Read(held[len(held):cap(held)])
		held = held[:len(held)+n]
		if errors.Is(err, io.EOF) {
			return held, int64(len(held)) <= limit, nil
		} else if err != nil {
			return held, false, err
		}
	}
	return held, false, nil
}

// HoldBody reads the body into Out.Held if it has at most limit bytes, or fails with [ErrNoRoom].
// Otherwise whole is false, and the body still reaches the backend unchanged.
func (x *Exchange) HoldBody(limit int64) (whole bool, err error) { return x.hold(limit, x.Reserve) }

// ReadAhead is HoldBody for a request that does as well with its body streamed.
func (x *Exchange) ReadAhead(limit int64) error {
	if _, err := x.hold(limit, x.ReserveIfSpare); !errors.Is(err, ErrNoRoom) {
		return err
	}
	return nil
}

func (x *Exchange) hold(limit int64, reserve func(int) bool) (whole bool, err error) {
	out := &x.Out
	if out.Rest == nil || out.Length > limit || int64(len(out.Held)) > limit {
		return out.Rest == nil && int64(len(out.Held)) <= limit, nil
	}
	out.Held, whole, err = readInto(out.Held, out.Rest, out.Length, limit, reserve)
	if whole {
		x.SetRequestBody(out.Held)
	}
	return whole, err
}

// HoldResponse reads a response's body if it has at most limit bytes, or fails with [ErrNoRoom].
func (x *Exchange) HoldResponse(response *message.Response, limit int64) (body []byte, whole bool, err error) {
	return readInto(nil, response.Body, response.ContentLength, limit, x.Reserve)
}

// SetRequestBody replaces the request's body.
func (x *Exchange) SetRequestBody(body []byte) {
	x.Out.Held, x.Out.Rest = body, nil
	if !x.Out.Trailer.Expected() || len(body) == 0 {
		x.Out.Length = int64(len(body))
	}
	x.Header.Del("Expect")
}

// LimitBody reports whether the body may be within the limit. One of unknown
// length fails with [ErrBodyTooLarge] once it is read past it.
func (x *Exchange) LimitBody(limit int64) bool {
	held := int64(len(x.Out.Held))
	if x.Out.Length > limit || held > limit {
		return false
	}
	if x.Out.Length < 0 && x.Out.Rest != nil {
		x.Out.Rest = &limitedBody{x.Out.Rest, limit - held}
	}
	return true
}

type limitedBody struct {
	body io.Reader
	left int64
}

func (l *limitedBody) Read(p []byte) (int, error) {
	n, err := l.body.Read(p)
	l.left -= int64(n)
	if l.left < 0 {
		return 0, ErrBodyTooLarge
	}
	return n, err
}
