package inspect

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Terminal styles.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

var styles = map[string]string{
	served: green, different: yellow, ignored: faint, refused: red,
	report.Note.String(): faint, report.Warning.String(): yellow, report.Refusal.String(): red,
}

// printer writes text for people.
type printer struct {
	out    *bufio.Writer
	colour bool
}

func newPrinter(out io.Writer) *printer {
	return &printer{bufio.NewWriter(out), isTerminal(out) && os.Getenv("NO_COLOR") == ""}
}

// styled is text that is safe to print as it is.
type styled string

func (s *source) print(out io.Writer, value any, text func(*printer)) error {
	if s.output == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	p := newPrinter(out)
	text(p)
	return p.out.Flush()
}

func (p *printer) style(code, text string) styled {
	if !p.colour {
		return styled(printable(text))
	}
	return styled("\x1b[" + code + "m" + printable(text) + "\x1b[0m")
}

// linef escapes its string arguments, so that a manifest cannot steer the terminal or forge a line.
func (p *printer) linef(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = printable(text)
		}
	}
	_, _ = p.out.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n") // Flush reports the error.
}

func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func (r *Report) printObjects(p *printer) {
	for _, object := range r.Objects {
		id, place := report.ID{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}, ""
		if object.File != "" {
			place = fmt.Sprintf("%s:%d", object.File, object.Line)
		}
		beside := strings.TrimSpace(place + "  " + strings.Join(object.Installations, ", "))
		p.linef("%s %s  %s", p.style(styles[object.Verdict], fmt.Sprintf("%-9s", object.Verdict)), p.style(bold, id.String()), p.style(faint, beside))
		for _, finding := range object.Findings {
			if object.File != "" {
				place = fmt.Sprintf("%s:%d: ", object.File, finding.Line)
			}
			label := p.style(styles[finding.Severity], fmt.Sprintf("%-7s", finding.Severity))
			if finding.Field == "" || finding.Severity == report.Note.String() && place != "" && finding.Remedy == "" {
				p.linef("  %s %s%s", label, place, finding.Message)
			} else {
				p.linef("  %s %s%s", label, place, shortField(finding.Field))
				p.linef("          %s", finding.Message)
			}
			if finding.Remedy != "" {
				p.linef("          %s %s", p.style(faint, "remedy:"), finding.Remedy)
			}
		}
	}
	for _, problem := range r.Problems {
		p.linef("%s %s", p.style(red, "error    "), problem.Error())
	}
	if len(r.Objects)+len(r.Problems) > 0 {
		p.linef("")
	}
	s := r.Summary
	summary := fmt.Sprintf("%d served, %d served with a difference, %d ignored, %d refused", s.Served, s.Different, s.Ignored, s.Refused)
	if s.Other > 0 {
		summary += fmt.Sprintf("; %d of other kinds", s.Other)
	}
	if len(r.Problems) > 0 {
		summary += fmt.Sprintf("; %d unreadable", len(r.Problems))
	}
	p.linef("%s", p.style(bold, summary))
	if len(r.TrustedNamespaces) > 0 {
		p.linef("To let these namespaces share hosts, groups and consumers, set %s", p.style(yellow, "--trusted-namespaces="+strings.Join(r.TrustedNamespaces, ",")))
	}
}

func (r *Report) print(p *printer) {
	r.printObjects(p)
	for _, installation := range r.Installations {
		if installation.Flags == "" {
			p.linef("Checked with the flags of %s", installation.Name)
		} else {
			p.linef("Checked as an installation of its own, %s: %s", installation.Name, installation.Flags)
		}
	}
	for _, note := range r.Notes {
		p.linef("%s", p.style(yellow, note))
	}
	s := r.Summary
	if s == (Summary{}) && len(r.Problems) == 0 {
		p.linef("%s", p.style(yellow, "The input holds no object, so nothing was checked."))
	}
	if s.Ignored > 0 && s.Served+s.Different+s.Refused == 0 {
		p.linef("%s", p.style(yellow, "Nothing here is of a class that is served, so nothing was checked. Name yours with --ingress-class."))
	}
}

// shortField shows an annotation by its name alone.
func shortField(field string) string {
	if name, ok := strings.CutPrefix(field, "metadata.annotations["); ok {
		return strings.TrimSuffix(name, "]")
	}
	return field
}
