package http1

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

var (
	errChunk       = malformed("a chunk's size or end is malformed")
	errLongLine    = malformed("a chunk's first line, or the trailer, is too long")
	errChunkExcess = malformed("the chunks hold too much beside their data")
)

// maxExcess bounds the bytes of chunks' lines that their data does not make up for.
const maxExcess = 16 << 10

// bodyState is what a Body reads next.
type bodyState uint8

const (
	atEnd bodyState = iota
	inData
	inDataUntilClose
	atChunkSize
	atChunkEnd
	inTrailer
)

// Body reads a message's body, and not a byte more. A read that fails by a time-out can be tried again.
type Body struct {
	from    *Reader
	state   bodyState
	chunked bool
	// left is what remains of the body, or of the chunk.
	left   int64
	excess int64
	// trailer is nil if its fields are only to be checked.
	trailer     *message.Header
	trailerSize int
}

// NewBody follows a head. The trailer, which may be nil, is filled in by the time that the body ends.
func NewBody(from *Reader, framing Framing, trailer *message.Header) Body {
	b := Body{from: from, chunked: framing.Chunked, trailer: trailer}
	switch {
	case framing.Chunked:
		b.state = atChunkSize
	case framing.Length == Unknown:
		b.state = inDataUntilClose
	case framing.Length > 0:
		b.state, b.left = inData, framing.Length
	}
	return b
}

// Read waits only while it has nothing to return. It returns io.EOF with the last bytes, if it can tell that they are.
func (b *Body) Read(p []byte) (n int, err error) {
	for err == nil && b.state != atEnd {
		wantsData := b.state == inData || b.state == inDataUntilClose
		if wantsData && (n == len(p) || n > 0 && len(b.from.Buffered()) == 0) {
			return n, nil
		}
		if wantsData {
			var read int
			read, err = b.readData(p[n:])
			n += read
			continue
		}
		line, whole := b.bufferedLine()
		switch {
		case whole:
			err = b.takeLine(line)
		case len(line) >= bufferSize:
			err = errLongLine
		case n > 0:
			return n, nil
		default:
			err = b.from.Fill()
		}
	}
	if b.state == atEnd {
		return n, io.EOF
	}
	if errors.Is(err, io.EOF) {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *Body) readData(p []byte) (int, error) {
	if b.state == inDataUntilClose {
		n, err := b.from.Read(p)
		if errors.Is(err, io.EOF) {
			b.state = atEnd
		}
		return n, err
	}
	n, err := b.from.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	switch {
	case b.left > 0:
	case b.chunked:
		b.state = atChunkEnd
	default:
		b.state = atEnd
	}
	return n, err
}

// bufferedLine returns the next line with its end, or what has come of it.
func (b *Body) bufferedLine() (line []byte, whole bool) {
	line = b.from.Buffered()
	line = line[:min(len(line), bufferSize)]
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		return line[:end+1], true
	}
	return line, false
}

// takeLine leaves a faulty line unread, so that the fault stays. Here a bare LF ends no line, since readers differ on that.
func (b *Body) takeLine(withEnd []byte) (err error) {
	line, endsRightly := bytes.CutSuffix(withEnd, []byte("\r\n"))
	switch {
	case !endsRightly:
		err = errChunk
	case b.state == atChunkSize:
		err = b.takeSize(line)
	case b.state == atChunkEnd && len(line) > 0:
		err = errChunk
	case b.state == atChunkEnd:
		b.state = atChunkSize
	case len(line) == 0:
		b.state = atEnd
	default:
		err = b.takeTrailerField(line)
	}
	if err == nil {
		b.from.Discard(len(withEnd))
	}
	return err
}

func (b *Body) takeSize(line []byte) error {
	digits, extension, _ := bytes.Cut(line, []byte(";"))
	digits = bytes.TrimRight(digits, " \t")
	// The bound leaves room to add to a size.
	size, err := strconv.ParseUint(string(digits), 16, 60)
	if err != nil || len(digits) > 16 || !message.IsValue(string(extension)) {
		return errChunk
	}
	const allowedForEachChunk = 16
	b.excess = max(b.excess+int64(len(line))-allowedForEachChunk-2*int64(size), 0)
	if b.excess > maxExcess {
		return errChunkExcess
	}
	b.state, b.left = inData, int64(size)
	if size == 0 {
		b.state = inTrailer
	}
	return nil
}

func (b *Body) takeTrailerField(line []byte) error {
	b.trailerSize += len(line) + len("\r\n")
	if b.trailerSize > bufferSize {
		return errLongLine
	}
	if b.trailer == nil {
		b.trailer = &message.Header{}
	}
	name, value, hasColon := strings.Cut(string(line), ":")
	if !hasColon || !b.trailer.TryAdd(name, message.TrimSpace(value)) {
		return errField
	}
	return nil
}
