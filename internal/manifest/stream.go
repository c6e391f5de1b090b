package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// documentReader reads one YAML document after another. Read gives io.EOF at the end of each.
type documentReader struct {
	source *bufio.Reader
	// line is the number of the line that pending is from.
	line    int
	pending []byte
	// midLine is true while a long line is being read in parts.
	midLine bool
	// ended is true between a marker and the call to next.
	ended bool
	err   error
}

func newDocumentReader(stream io.Reader) *documentReader {
	text := transform.NewReader(stream, transform.Chain(unicode.BOMOverride(transform.Nop), lineBreaks{}))
	return &documentReader{source: bufio.NewReader(text), ended: true}
}

// next starts the following document, and returns the number of its first line.
func (d *documentReader) next() (line int, ok bool) {
	_, _ = io.Copy(io.Discard, d) // d.err has the error.
	ok, d.ended = d.ended, false
	return max(d.line, 1), ok
}

func (d *documentReader) Read(p []byte) (n int, err error) {
	for n < len(p) && !d.ended && (len(d.pending) > 0 || d.fill()) {
		copied := copy(p[n:], d.pending)
		n, d.pending = n+copied, d.pending[copied:]
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

// fill reads a line, and reports whether it is of the same document.
func (d *documentReader) fill() bool {
	if d.err != nil {
		return false
	}
	starts := !d.midLine
	d.pending, d.err = d.source.ReadSlice('\n')
	d.midLine = errors.Is(d.err, bufio.ErrBufferFull)
	if d.midLine {
		d.err = nil
	}
	if starts {
		// Files that are joined with cat keep their byte-order marks.
		d.line, d.pending = d.line+1, bytes.TrimPrefix(d.pending, []byte("\ufeff"))
		d.ended = isMarker(d.pending)
		if d.ended {
			d.pending = d.pending[len("---"):]
		}
	}
	return !d.ended
}

// isMarker reports whether a line starts or ends a document.
func isMarker(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == len("---") || bytes.IndexByte([]byte(" \t\n#"), line[len("---")]) >= 0)
}

// lineBreaks turns CRLF and a lone CR, which YAML also takes for a line break, into LF.
type lineBreaks struct{ transform.NopResetter }

func (lineBreaks) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		c := src[read]
		switch {
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case c != '\r':
		case read+1 == len(src) && !atEOF:
			return written, read, transform.ErrShortSrc
		case read+1 < len(src) && src[read+1] == '\n':
			continue
		default:
			c = '\n'
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}
