package flow

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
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

// FailBody answers a request whose body could not be read.
func (f *Flow) FailBody(err error) *http.Response {
	if status := BodyStatus(err); status != 0 {
		return f.Fail(status)
	}
	return f.Fail(http.StatusInternalServerError)
}

// HoldBody reads the body into Out.Held if it has at most limit bytes.
// Otherwise whole is false, and the body still reaches the backend unchanged.
func (f *Flow) HoldBody(limit int64) (whole bool, err error) {
	out := &f.Out
	if out.Rest == nil || out.Length > limit || int64(len(out.Held)) > limit {
		return out.Rest == nil && int64(len(out.Held)) <= limit, nil
	}
	// The buffer grows with what arrives, not with what the client claims.
	held := bytes.NewBuffer(out.Held)
	held.Grow(int(min(max(out.Length, 0), 16<<10)) + bytes.MinRead)
	_, err = held.ReadFrom(io.LimitReader(out.Rest, limit+1-int64(held.Len())))
	out.Held = held.Bytes()
	if err != nil || int64(len(out.Held)) > limit {
		return false, err
	}
	f.SetRequestBody(out.Held)
	return true, nil
}

// SetRequestBody replaces the request's body.
func (f *Flow) SetRequestBody(body []byte) {
	f.Out.Held, f.Out.Rest = body, nil
	if len(f.Out.Trailer) == 0 || len(body) == 0 {
		f.Out.Length = int64(len(body))
	}
	delete(f.Header, "Expect")
}

// Bounds of [Flow.SpoolBody].
const (
	spoolInMemory = 1 << 20
	spoolOnDisk   = 1 << 30
)

// SpoolBody reads the whole body ahead, a large one into a temporary file. What
// does not fit there, or has no file to go to, is streamed after all.
func (f *Flow) SpoolBody() error {
	out := &f.Out
	if _, err := f.HoldBody(spoolInMemory); err != nil || out.Rest == nil {
		return err
	}
	file, err := os.CreateTemp("", "signalbox-body-")
	if err != nil {
		return nil // A read-only file system costs the buffering, not the request.
	}
	_ = os.Remove(file.Name())
	f.OnDone(func() { _ = file.Close() })
	size, err := io.Copy(file, io.LimitReader(out.Rest, spoolOnDisk))
	if err != nil {
		return err
	}
	delete(f.Header, "Expect")
	spooled := io.NewSectionReader(file, 0, size)
	if size == spoolOnDisk {
		out.Rest = io.MultiReader(spooled, out.Rest)
		return nil
	}
	out.Rest = spooled
	if len(out.Trailer) == 0 {
		out.Length = int64(len(out.Held)) + size
	}
	return nil
}

// LimitBody reports whether the body may be within the limit. One of unknown
// length fails with [ErrBodyTooLarge] once it is read past it.
func (f *Flow) LimitBody(limit int64) bool {
	held := int64(len(f.Out.Held))
	if f.Out.Length > limit || held > limit {
		return false
	}
	if f.Out.Length < 0 && f.Out.Rest != nil {
		f.Out.Rest = &limitedBody{f.Out.Rest, limit - held}
	}
	return true
}

type limitedBody struct {
	body io.Reader
	left int64
}

func (l *limitedBody) Read(p []byte) (int, error) {
	n, err := l.body.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, ErrBodyTooLarge
	}
	return n, err
}
