package responseedit

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineEdit(compress)

// encoderMemory is about what one encoder holds. Without that much to spare, a response goes out as it is.
const encoderMemory = 1 << 20

type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// The pools are by level.
var (
	gzipEncoders   [gzip.BestCompression + 1]sync.Pool
	brotliEncoders [brotli.BestCompression + 1]sync.Pool
)

func suits(e *filterspec.Encoding, response *message.Response) bool {
	return e != nil && (response.ContentLength < 0 || response.ContentLength >= e.MinLength) && steps.OfType(response.Header, e.Types)
}

func accepts(header *message.Header, coding string) bool {
	for entry := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		if name, parameters, _ := strings.Cut(entry, ";"); strings.TrimSpace(name) == coding {
			quality, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameters), "q="), 64)
			return err != nil || quality > 0
		}
	}
	return false
}

func compress(spec *filterspec.Compress, x *exchange.Exchange, response *message.Response) {
	header, status := response.Header, response.StatusCode
	withBrotli, withGzip := suits(spec.Brotli, response), suits(spec.Gzip, response)
	if !withBrotli && !withGzip {
		return
	}
	isUsualStatus := status == http.StatusOK || status == http.StatusForbidden || status == http.StatusNotFound
	if !isUsualStatus || header.Has("Content-Encoding") || x.Method == http.MethodHead {
		return
	}
	if spec.Vary {
		header.SetValues("Vary", append([]string{"Accept-Encoding"}, header.Values("Vary")...))
	}
	asked := x.Header
	if x.Original != nil {
		asked = x.Original
	}
	withBrotli = withBrotli && accepts(asked, "br")
	withGzip = withGzip && accepts(asked, "gzip") && (spec.NotFor == nil || !x.Match(spec.NotFor, routing.Text(asked.Get("User-Agent"))))
	if !withBrotli && !withGzip || x.Proto == "HTTP/1.0" || !x.ReserveIfSpare(encoderMemory) {
		return
	}
	body := &encodedBody{from: response.Body}
	if withBrotli {
		header.Set("Content-Encoding", "br")
		body.start(x, &brotliEncoders[spec.Brotli.Level], func() encoder {
			return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: spec.Brotli.Level, LGWin: 18})
		})
	} else {
		header.Set("Content-Encoding", "gzip")
		body.start(x, &gzipEncoders[spec.Gzip.Level], func() encoder {
			writer, _ := gzip.NewWriterLevel(nil, spec.Gzip.Level) // The level has indexed its pool.
			return writer
		})
	}
	steps.ChangeBody(response, body)
	header.Del("Accept-Ranges")
}

// encodedBody flushes after each piece, so that a stream of events stays one.
type encodedBody struct {
	from    io.Reader
	encoder encoder
	ready   bytes.Buffer
	err     error
}

func (b *encodedBody) start(x *exchange.Exchange, pool *sync.Pool, build func() encoder) {
	b.encoder, _ = pool.Get().(encoder)
	if b.encoder == nil {
		b.encoder = build()
	}
	b.encoder.Reset(&b.ready)
	x.OnDone(func() {
		b.encoder.Reset(nil)
		pool.Put(b.encoder)
	})
}

func (b *encodedBody) Read(p []byte) (int, error) {
	// Writing to a buffer cannot fail.
	for b.ready.Len() == 0 && b.err == nil {
		var n int
		n, b.err = b.from.Read(p)
		_, _ = b.encoder.Write(p[:n])
		if errors.Is(b.err, io.EOF) {
			_ = b.encoder.Close()
		} else if n > 0 {
			_ = b.encoder.Flush()
		}
	}
	if b.ready.Len() == 0 {
		return 0, b.err
	}
	return b.ready.Read(p)
}
