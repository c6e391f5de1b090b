package inspect

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/internal/manifest"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	certmanager "github.com/signalbox-dev/signalbox/pkg/apis/certmanager/v1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// What becomes of an object.
const (
	served    = "served"
	different = "different"
	ignored   = "ignored"
	refused   = "refused"
)

// Report is the result of `signalbox check`, and its JSON output.
type Report struct {
	Objects  []ObjectReport     `json:"objects"`
	Problems []manifest.Problem `json:"problems"`
	Summary  Summary            `json:"summary"`
	// TrustedNamespaces is the value that --trusted-namespaces needs, unless it has one that will do.
	TrustedNamespaces []string `json:"trustedNamespaces,omitempty"`
	// Installations is empty if only the command line's flags were used.
	Installations []InstallationReport `json:"installations,omitempty"`
	Notes         []string             `json:"notes,omitempty"`
}

// Summary counts objects by verdict.
type Summary struct {
	Served    int `json:"served"`
	Different int `json:"different"`
	Ignored   int `json:"ignored"`
	Refused   int `json:"refused"`
	// Other objects make no route: Services, Secrets, and kinds that are none of ours.
	Other int `json:"other"`
}

// ObjectReport is the verdict on one object.
type ObjectReport struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	File       string `json:"file,omitempty"`
	Line       int    `json:"line,omitempty"`
	// Verdict is served, different, ignored or refused.
	Verdict  string          `json:"verdict"`
	Findings []FindingReport `json:"findings"`
	// Installations are those that take the object, if several were checked.
	Installations []string `json:"installations,omitempty"`
}

// FindingReport is a report.Finding with its line.
type FindingReport struct {
	Severity string `json:"severity"`
	Reason   string `json:"reason"`
	Field    string `json:"field,omitempty"`
	Line     int    `json:"line,omitempty"`
	Message  string `json:"message"`
	Remedy   string `json:"remedy,omitempty"`
}

// CheckCommand returns `signalbox check`.
func CheckCommand() *cobra.Command {
	from := source{html: true}
	cmd := &cobra.Command{
		Use:   "check [-f PATH...]",
		Short: "Say what would be served, ignored or refused, and why",
		Long: fmt.Sprintf(`Say what the manager would serve, ignore or refuse in manifests or a cluster, and why.
On a cluster it takes the flags of each installation there. Any flag of the manager
replaces theirs. It writes nothing.

One object may have up to %d MiB, %d values and %d levels.
Exit status: 0 clean, 1 findings, 2 unreadable or empty input.`, manifest.MaxBytes>>20, manifest.MaxValues, manifest.MaxDepth),
		Example: `  signalbox check -f deploy/ --ingress-class=nginx
  helm template shop ./chart | signalbox check -f - -o json
  signalbox check --ingress-class=nginx -o html > report.html    # the current cluster`,
		RunE: func(cmd *cobra.Command, args []string) error {
			installations, err := from.load(cmd, args)
			if err != nil {
				return err
			}
			for _, w := range installations {
				if !w.fromFiles {
					w.addControllerConfigMaps(cmd.Context())
				}
			}
			result := checkAll(installations)
			if from.output == "html" {
				err = result.writeHTML(cmd.OutOrStdout(), from.subject(args))
			} else {
				err = from.print(cmd.OutOrStdout(), result, result.print)
			}
			if err != nil {
				return unreadable(err)
			}
			return result.exit()
		},
	}
	from.bindFlags(cmd, "dataplane")
	return cmd
}

func (r *Report) exit() error {
	switch {
	case len(r.Problems) > 0:
		return exitError{code: exitUnreadable}
	case r.Summary.Different+r.Summary.Refused > 0:
		return exitError{code: exitFindings}
	default:
		return nil
	}
}

func (w *loaded) check() *Report {
	result := &Report{Objects: []ObjectReport{}, Problems: append([]manifest.Problem{}, w.problems...)}
	// By kind alone, so that older versions count too.
	routed, ours := map[schema.GroupKind]bool{{Group: "extensions", Kind: "Ingress"}: true}, map[report.ID]bool{}
	for _, row := range w.Rows() {
		if row.Shape == "Route" && row.Kind.Kind != "Service" && row.Kind.Group != certmanager.GroupName {
			routed[row.Kind.GroupVersionKind().GroupKind()] = true
		}
	}
	for owner := range w.Configs() {
		ours[owner.ID] = true
	}
	acrossObjects := w.hostFindings()
	ofListeners, ofPolicies := w.listenerFindings(), w.policyFindings()

	for _, object := range w.objects {
		id, findings, listed := idOf(object), object.Findings, routed[object.Kind.GroupKind()]
		if configMap, ok := object.Object.(*corev1.ConfigMap); ok {
			findings, listed = w.checkConfigMap(configMap)
		}
		findings = slices.Concat(findings, w.forReport(w.Findings(id)), acrossObjects[id], ofListeners[id], ofPolicies[id])
		verdict := verdictOf(findings)
		if routed[object.Kind.GroupKind()] && !ours[id] && !object.Findings.Refused() {
			verdict, findings = ignored, append(findings, w.whyIgnored(object))
		}
		if !listed && verdict == served {
			result.Summary.Other++
			continue
		}
		result.add(object, verdict, findings)
	}
	for _, skipped := range w.skipped {
		result.addSkipped(skipped)
	}
	result.TrustedNamespaces = w.namespacesToTrust(result.Objects)
	return result
}

var merelyAbsent = []string{backend.ReasonServiceNotFound, certs.ReasonSecretNotFound, gateway.ReasonConfigMapNotFound, reason.ConfigMapNotFound}

// forReport makes a note of what may well exist in the cluster, though not in the files, and of what changes nothing for somebody who moves.
func (w *loaded) forReport(findings []report.Finding) []report.Finding {
	findings = slices.Clone(findings)
	for i := range findings {
		switch finding := &findings[i]; {
		case w.fromFiles && slices.Contains(merelyAbsent, finding.Reason):
			*finding = report.Notef(finding.Reason, finding.Field, "%s", absentFromFiles(finding.Message))
		case finding.AsOriginal && finding.Severity == report.Warning:
			finding.Severity = report.Note
		}
	}
	return findings
}

var absence = regexp.MustCompile(`(?:Service|Secret|ConfigMap) \S+/[^\s,;]+`)

func absentFromFiles(message string) string {
	if object := absence.FindString(message); object != "" {
		return object + " is not in these files, so it was not checked"
	}
	return "unless the cluster has what these files lack: " + message
}

func verdictOf(findings []report.Finding) string {
	worst := report.Note
	for _, finding := range findings {
		worst = max(worst, finding.Severity)
	}
	return [...]string{report.Note: served, report.Warning: different, report.Refusal: refused}[worst]
}

func (r *Report) add(object *manifest.Object, verdict string, findings []report.Finding) {
	entry := ObjectReport{
		APIVersion: object.Kind.GroupVersion().String(), Kind: object.Kind.Kind, Namespace: object.Object.GetNamespace(), Name: object.Object.GetName(),
		File: object.File, Line: object.Line(""), Verdict: verdict, Findings: []FindingReport{},
	}
	for _, f := range findings {
		entry.Findings = append(entry.Findings, FindingReport{f.Severity.String(), f.Reason, f.Field, object.Line(f.Field), f.Message, f.Remedy})
	}
	slices.SortStableFunc(entry.Findings, func(a, b FindingReport) int { return a.Line - b.Line })
	r.count(entry)
}

func (r *Report) count(entry ObjectReport) {
	r.Objects = append(r.Objects, entry)
	*map[string]*int{served: &r.Summary.Served, different: &r.Summary.Different, ignored: &r.Summary.Ignored, refused: &r.Summary.Refused}[entry.Verdict]++
}

// addSkipped counts an object of no row's kind, and lists it if its owner would expect us to serve it.
func (r *Report) addSkipped(object manifest.Skipped) {
	expected := []string{"configuration.konghq.com", "gateway.networking.k8s.io", "signalbox.dev"}
	// Ingress's own group has few other kinds, so an unknown one there is a slip.
	misspelt := object.Kind.Kind == "Ingress" ||
		object.Kind.Group == netv1.GroupName && !slices.Contains([]string{"NetworkPolicy", "IPAddress", "ServiceCIDR"}, object.Kind.Kind)
	if !slices.Contains(expected, object.Kind.Group) && !misspelt {
		r.Summary.Other++
		return
	}
	r.count(ObjectReport{
		APIVersion: object.Kind.GroupVersion().String(), Kind: object.Kind.Kind, Namespace: object.Namespace, Name: object.Name,
		File: object.File, Line: object.Line, Verdict: refused,
		Findings: []FindingReport{{
			Severity: report.Refusal.String(), Reason: "UnsupportedKind", Field: "kind", Line: object.Line,
			Message: fmt.Sprintf("no running suite serves %s %s", object.Kind.GroupVersion(), object.Kind.Kind), Remedy: "check its spelling against the list of kinds in the docs, and --suites",
		}},
	})
}
