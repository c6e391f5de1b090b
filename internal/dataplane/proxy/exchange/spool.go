package exchange

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
)

// spoolInMemory is the largest body that [Exchange.SpoolBody] keeps out of a file.
const spoolInMemory = 1 << 20

// spool is the part of a body that has been read ahead into a temporary file, and then what has yet to be read.
type spool struct {
	file *os.File
	disk budget.Account
	size int64
	// unread is nil once the file has the body's end.
	unread io.Reader
	// sent is how much of the file has been passed on.
	sent int64
}

func (s *spool) Read(p []byte) (int, error) {
	if s.sent < s.size {
		n, err := s.file.ReadAt(p[:min(int64(len(p)), s.size-s.sent)], s.sent)
		s.sent += int64(n)
		return n, err
	}
	if s.unread == nil {
		return 0, io.EOF
	}
	return s.unread.Read(p)
}

// SpoolBody reads the whole body ahead, into a temporary file if it is large or memory is short.
// What does not fit there, or has no file to go to, is streamed after all.
func (x *Exchange) SpoolBody() error { return x.SpoolBodyUpTo(math.MaxInt64) }

// SpoolBodyUpTo is SpoolBody for a step that has no use for more than limit bytes.
func (x *Exchange) SpoolBodyUpTo(limit int64) error {
	out := &x.Out
	s, begun := out.Rest.(*spool)
	if !begun {
		if err := x.ReadAhead(spoolInMemory); err != nil || out.Rest == nil {
			return err
		}
		s = x.newSpool()
	}
	if s == nil {
		return nil // A read-only file system costs the buffering, not the request.
	}
	out.Rest = s
	x.Header.Del("Expect")
	held := int64(len(out.Held))
	if err := x.fill(s, limit-held); err != nil {
		return err
	}
	if s.unread == nil && !out.Trailer.Expected() {
		out.Length = held + s.size
	}
	return nil
}

// newSpool returns nil if no temporary file can be made.
func (x *Exchange) newSpool() *spool {
	file, err := os.CreateTemp("", "signalbox-body-")
	if err != nil {
		return nil
	}
	_ = os.Remove(file.Name())
	s := &spool{file: file, unread: x.Out.Rest}
	s.disk.From, s.disk.Owner = x.Budgets.Disk, x.Spender()
	x.OnDone(func() {
		_ = file.Close()
		s.disk.Close()
	})
	return s
}

// fill reads into the file until it has more than limit bytes, the body ends, or the disk has no room.
func (x *Exchange) fill(s *spool, limit int64) error {
	if s.unread == nil {
		return nil
	}
	buffer := make([]byte, 16<<10)
	for s.size <= limit {
		n, err := s.unread.Read(buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !x.write(s, buffer[:n]) {
			s.unread = io.MultiReader(bytes.NewReader(buffer[:n]), s.unread)
			return nil
		}
		if err != nil {
			s.unread = nil
			return nil
		}
	}
	return nil
}

func (x *Exchange) write(s *spool, piece []byte) (written bool) {
	if !s.disk.Take(int64(len(piece)), budget.High) {
		return false
	}
	if x.Budgets.DiskWriters.Acquire(x.Context, 1) != nil {
		return false
	}
	defer x.Budgets.DiskWriters.Release(1)
	if _, err := s.file.WriteAt(piece, s.size); err != nil {
		return false
	}
	s.size += int64(len(piece))
	return true
}

// BodyAhead returns a new reader of as much of the body as has been read ahead, which still reaches the backend.
func (x *Exchange) BodyAhead() (body io.Reader, size int64, whole bool) {
	held := bytes.NewReader(x.Out.Held)
	s, spooled := x.Out.Rest.(*spool)
	if !spooled {
		return held, held.Size(), x.Out.Rest == nil
	}
	return io.MultiReader(held, io.NewSectionReader(s.file, 0, s.size)), held.Size() + s.size, s.unread == nil
}
