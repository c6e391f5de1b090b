package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// errRefused means that sending the same batch again is of no use.
var errRefused = errors.New("the collector refuses the entries")

func join(f filterspec.Framing, batch [][]byte) []byte {
	if f == filterspec.JSONArray {
		return slices.Concat([]byte("["), bytes.Join(batch, []byte(",")), []byte("]"))
	}
	return bytes.Join(batch, nil)
}

// HTTP sends each batch in one request.
type HTTP struct {
	Client      *http.Client
	Method, URL string
	Header      http.Header
	Framing     filterspec.Framing
	// Retried are the statuses after which a batch is sent again. Nil is all but 400 and 413.
	Retried []int
}

// Send implements [Sink].
func (h *HTTP) Send(ctx context.Context, batch [][]byte) error {
	request, err := http.NewRequestWithContext(ctx, h.Method, h.URL, bytes.NewReader(join(h.Framing, batch)))
	if err != nil {
		return errRefused
	}
	request.Header = h.Header.Clone()
	response, err := h.Client.Do(request)
	if err != nil {
		// The URL may hold a token, which must stay out of the log.
		return fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err))
	}
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	err = fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	if !h.retries(response.StatusCode) {
		return fmt.Errorf("%w: %w", err, errRefused)
	}
	return &busyError{error: err, wait: retryAfter(response.Header.Get("Retry-After"))}
}

func (h *HTTP) retries(status int) bool {
	if h.Retried != nil {
		return slices.Contains(h.Retried, status)
	}
	return status != http.StatusBadRequest && status != http.StatusRequestEntityTooLarge
}

// busyError has the least time for which a collector wants to be left alone.
type busyError struct {
	error
	wait time.Duration
}

// retryAfter takes seconds or a date. It is not positive for anything else.
func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	date, _ := http.ParseTime(text)
	return time.Until(date)
}

// Close implements [Sink].
func (*HTTP) Close() error { return nil }

// Socket writes to a connection, which it opens when it needs one.
type Socket struct {
	Dial    func(context.Context) (net.Conn, error)
	Timeout time.Duration
	// Datagrams sends an entry's lines in packets of at most PacketSize bytes, or if that is zero each in its own.
	Datagrams  bool
	PacketSize int

	conn   net.Conn
	opened time.Time
	// ended is closed when a stream's collector hangs up, which a write would not show.
	ended chan struct{}
}

// redialAfter lets a datagram collector's name move to another address.
const redialAfter = time.Minute

// Send implements [Sink].
func (s *Socket) Send(ctx context.Context, batch [][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return err
	}
	conn := s.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for _, message := range s.messages(join(filterspec.Concatenated, batch)) {
		if _, err := conn.Write(message); err != nil {
			_ = s.Close()
			return err
		}
	}
	return nil
}

func (s *Socket) connect(ctx context.Context) error {
	select {
	case <-s.ended:
	default:
		if s.conn != nil && (!s.Datagrams || time.Since(s.opened) < redialAfter) {
			return nil
		}
	}
	_ = s.Close()
	conn, err := s.Dial(ctx)
	if err != nil {
		return err
	}
	s.conn, s.opened = conn, time.Now()
	if !s.Datagrams {
		ended := make(chan struct{})
		s.ended = ended
		go func() {
			_, _ = io.CopyN(io.Discard, conn, 1<<20)
			close(ended)
		}()
	}
	return nil
}

func (s *Socket) messages(text []byte) (messages [][]byte) {
	if !s.Datagrams {
		return [][]byte{text}
	}
	for len(text) > 0 {
		end := bytes.LastIndexByte(text[:min(s.PacketSize+1, len(text))], '\n')
		if end < 0 {
			end = bytes.IndexByte(text, '\n')
		}
		messages, text = append(messages, text[:end]), text[end+1:]
	}
	return messages
}

// Close implements [Sink].
func (s *Socket) Close() (err error) {
	if s.conn != nil {
		err = s.conn.Close()
	}
	s.conn, s.ended = nil, nil
	return err
}

// Stream writes to standard output or the like.
type Stream struct{ To io.Writer }

// Send implements [Sink]. Each line is one write, so that it does not mix with those of other writers.
func (s Stream) Send(ctx context.Context, batch [][]byte) error {
	// A pipe that nobody reads cannot be interrupted, and must not keep the queue from closing.
	written := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(batch) && err == nil; i++ {
			_, err = s.To.Write(batch[i])
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close implements [Sink].
func (Stream) Close() error { return nil }
