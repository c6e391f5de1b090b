package responseedit

import (
	"io"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineEdit(replaceText)

func replaceText(spec *filterspec.ReplaceText, x *exchange.Exchange, response *message.Response) {
	if !steps.HasBody(response) || response.ContentLength == 0 && x.Method != http.MethodHead || !steps.OfType(response.Header, spec.Types) {
		return
	}
	r := &replacer{from: response.Body, once: spec.Once}
	for _, pair := range spec.Pairs {
		if from := pair.From.Raw(&x.Values); from != "" {
			r.pairs = append(r.pairs, [2][]byte{[]byte(from), []byte(pair.To.Raw(&x.Values))})
		}
	}
	steps.ChangeBody(response, r)
	if !spec.KeepLastModified {
		response.Header.Del("Last-Modified")
		response.Header.Del("Etag")
	}
}

// replacer holds back only what may be the start of a text to replace.
type replacer struct {
	from  io.Reader
	pairs [][2][]byte
	once  bool
	// unread has yet to be searched, and ready is a replacement that has yet to be passed on.
	unread, ready []byte
	buffer        []byte
	err           error
}

func (r *replacer) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		if len(r.ready) > 0 {
			copied := copy(p[n:], r.ready)
			n, r.ready = n+copied, r.ready[copied:]
			continue
		}
		at, undecided := r.match()
		switch {
		case undecided && n > 0:
			return n, nil
		case undecided && r.err != nil:
			return 0, r.err
		case undecided:
			r.fill()
		case at < 0:
			p[n], n, r.unread = r.unread[0], n+1, r.unread[1:]
		default:
			r.unread, r.ready = r.unread[len(r.pairs[at][0]):], r.pairs[at][1]
			if r.once {
				r.pairs = slices.Delete(r.pairs, at, at+1)
			}
		}
	}
	return n, nil
}

// match finds the pair that the unread text starts with. undecided is true if that takes more text.
func (r *replacer) match() (at int, undecided bool) {
	if len(r.unread) == 0 {
		return -1, true
	}
	for i, pair := range r.pairs {
		from := pair[0]
		if n := min(len(from), len(r.unread)); from[0]|0x20 == r.unread[0]|0x20 && equalFoldASCII(from[:n], r.unread[:n]) {
			if n == len(from) || r.err == nil {
				return i, n < len(from)
			}
		}
	}
	return -1, false
}

func equalFoldASCII(a, b []byte) bool {
	return slices.EqualFunc(a, b, func(x, y byte) bool { return x == y || x|0x20 == y|0x20 && 'a' <= x|0x20 && x|0x20 <= 'z' })
}

func (r *replacer) fill() {
	const piece = 8 << 10
	r.buffer = slices.Grow(append(r.buffer[:0], r.unread...), piece)
	var n int
	n, r.err = r.from.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.unread = r.buffer[:len(r.buffer)+n]
}
