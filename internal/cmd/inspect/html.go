package inspect

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/runtime/version"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

//go:embed report.html.tmpl
var reportTemplate string

// reportPage is a Report, grouped for people.
type reportPage struct {
	*Report
	Version string
	// Subject is the cluster or the files that were checked.
	Subject    string
	Date       time.Time
	Causes     []*cause
	Namespaces []*namespaceReport
}

// cause is the findings that one change would mend.
type cause struct {
	Severity, Reason string
	// Annotation is empty for a finding about another field.
	Annotation string
	Cases      []causeCase
}

type causeCase struct {
	Object  *ObjectReport
	Finding FindingReport
}

type namespaceReport struct {
	Name string
	Report
}

func (r *Report) writeHTML(out io.Writer, subject string) error {
	page, err := template.New("").Funcs(template.FuncMap{"field": shortField, "join": strings.Join}).Parse(reportTemplate)
	if err != nil {
		return err
	}
	return page.Execute(out, reportPage{
		Report:     r,
		Version:    version.String(),
		Subject:    subject,
		Date:       time.Now().UTC(),
		Causes:     r.byCause(),
		Namespaces: r.byNamespace(),
	})
}

// byCause puts the gravest first, and then the commonest.
func (r *Report) byCause() []*cause {
	found := map[[3]string]*cause{}
	for i := range r.Objects {
		for _, finding := range r.Objects[i].Findings {
			key := [3]string{finding.Severity, finding.Reason}
			if name := shortField(finding.Field); name != finding.Field {
				key[2] = name
			}
			if found[key] == nil {
				found[key] = &cause{Severity: key[0], Reason: key[1], Annotation: key[2]}
			}
			found[key].Cases = append(found[key].Cases, causeCase{&r.Objects[i], finding})
		}
	}
	order := []string{report.Refusal.String(), report.Warning.String(), report.Note.String()}
	return slices.SortedFunc(maps.Values(found), func(a, b *cause) int {
		return cmp.Or(slices.Index(order, a.Severity)-slices.Index(order, b.Severity), len(b.Cases)-len(a.Cases),
			strings.Compare(a.Reason, b.Reason), strings.Compare(a.Annotation, b.Annotation))
	})
}

// byNamespace puts those with the most work first.
func (r *Report) byNamespace() []*namespaceReport {
	found := map[string]*namespaceReport{}
	for _, object := range r.Objects {
		name := cmp.Or(object.Namespace, "(cluster)")
		if found[name] == nil {
			found[name] = &namespaceReport{Name: name}
		}
		found[name].count(object)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *namespaceReport) int {
		return cmp.Or(b.Summary.Refused-a.Summary.Refused, b.Summary.Different-a.Summary.Different, strings.Compare(a.Name, b.Name))
	})
}
