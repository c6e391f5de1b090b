package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// tailOutput prints the lines of all replicas, one at a time.
type tailOutput struct {
	asJSON bool

	mu              sync.Mutex
	requests, notes *printer
	noted           map[string]bool
}

func newTailOutput(cmd *cobra.Command, asJSON bool) *tailOutput {
	return &tailOutput{asJSON: asJSON, requests: newPrinter(cmd.OutOrStdout()), notes: newPrinter(cmd.ErrOrStderr()), noted: map[string]bool{}}
}

func (o *tailOutput) note(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.notes.linef("%s", text)
	_ = o.notes.out.Flush()
}

// noteOnce is for a failure, which comes again with each try.
func (o *tailOutput) noteOnce(text string) {
	if !o.noted[text] {
		o.noted[text] = true
		o.note(text)
	}
}

// tailEntry is what the text shows of a line of the access log.
type tailEntry struct {
	Time            time.Time
	Msg             string
	Count           int
	Client, Method  string
	Host, Path      string
	Status, Tries   int
	Seconds         float64
	Cause, Step     string
	Object, Service string
	Pod, Endpoint   string
}

func (o *tailOutput) print(replica string, line []byte) {
	var e tailEntry
	if err := json.Unmarshal(line, &e); err != nil || e.Msg == "" {
		return // The connection has ended within the line.
	}
	if e.Msg == "dropped" {
		o.note(fmt.Sprintf("%s left out %d requests; narrow the filter.", replica, e.Count))
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.requests
	if o.asJSON {
		_, _ = fmt.Fprintf(p.out, `{"replica":%q,%s`+"\n", replica, line[1:])
	} else {
		took := time.Duration(e.Seconds * float64(time.Second)).Round(100 * time.Microsecond)
		p.linef("%s %s %s %s%s %s  %s  %s", p.style(faint, e.Time.Local().Format("15:04:05.000")), p.style(e.colour(), strconv.Itoa(e.Status)),
			e.Method, e.Host, e.Path, took.String(), p.style(bold, e.why()), p.style(faint, e.way()))
	}
	_ = p.out.Flush()
}

func (e *tailEntry) colour() string {
	switch {
	case e.Status >= http.StatusInternalServerError:
		return red
	case e.Status >= http.StatusBadRequest:
		return yellow
	default:
		return green
	}
}

func (e *tailEntry) why() string {
	switch {
	case e.Cause == "":
		return "from the backend"
	case e.Step == "":
		return e.Cause
	default:
		return e.Cause + " (" + e.Step + ")"
	}
}

// way is how far the request came.
func (e *tailEntry) way() string {
	stops := []string{e.Client, e.Object, e.Service, cmp.Or(e.Pod, e.Endpoint)}
	way := strings.Join(slices.DeleteFunc(stops, func(stop string) bool { return stop == "" }), " > ")
	if e.Tries > 1 {
		way += fmt.Sprintf(", try %d", e.Tries)
	}
	return way
}
