package inspect

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	// A run that ends within progressAfter shows nothing.
	progressAfter, progressEvery = 500 * time.Millisecond, 100 * time.Millisecond
	eraseLine                    = "\r\x1b[K"
)

// progress keeps one line on a terminal up to date.
type progress struct {
	stage atomic.Pointer[func() string]
	// done counts what the stage has got through.
	done atomic.Int64
	// stop erases the line, and may be called again.
	stop func()
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" //nolint:gosec // A descriptor fits.
}

// startProgress writes nothing unless shown.
func startProgress(out io.Writer, shown bool) *progress {
	p := &progress{stop: func() {}}
	p.begin("Starting")
	if !shown {
		return p
	}
	stopping, stopped, began := make(chan struct{}), make(chan struct{}), time.Now()
	p.stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	go func() {
		defer close(stopped)
		erase := ""
		for pause := progressAfter; ; pause, erase = progressEvery, eraseLine {
			select {
			case <-stopping:
				_, _ = io.WriteString(out, erase)
				return
			case <-time.After(pause):
				_, _ = fmt.Fprintf(out, "%s%s (%.0f s)", eraseLine, (*p.stage.Load())(), time.Since(began).Seconds())
			}
		}
	}()
	return p
}

// begin starts a stage, which shows its count of objects once it has any.
func (p *progress) begin(name string) {
	p.done.Store(0)
	p.follow(func() string {
		if done := p.done.Load(); done > 0 {
			return fmt.Sprintf("%s: %d objects", name, done)
		}
		return name
	})
}

// follow starts a stage that describes itself, on another goroutine.
func (p *progress) follow(describe func() string) { p.stage.Store(&describe) }
