package migrate

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
)

// settings are Signalbox's counterpart of an installation.
type settings struct {
	remarks
	source string
	Values values
	// classes are the controller's, even if the values serve none.
	classes []string
	// configMapNames are ingress-nginx's own, by flag. The chart gets copies, which outlive them.
	configMapNames map[string]string
	foundConfigMap bool
}

// namedFlags are by name, and may be empty. They go on reading ingress-nginx's own ConfigMaps.
func (s *settings) namedFlags() map[string]string {
	v := &s.Values
	flags := map[string]string{
		"default-certificate": v.DefaultCertificate,
		"installation":        v.Installation,
		"shared-secrets":      strings.Join(v.SharedSecrets, ","),
		"side-by-side-class":  strings.Join(v.SideBySideClasses, ","),
		"trusted-namespaces":  strings.Join(v.TrustedNamespaces, ","),
		"watch-namespace":     strings.Join(v.WatchNamespaces, ","),
	}
	for _, flag := range ingressnginx.ConfigMapFlags {
		flags[flag] = s.configMapNames[flag]
	}
	return flags
}

// header is the comment above the settings.
func (s *settings) header(takeOver string) string {
	lines := []string{"Signalbox beside ingress-nginx, from " + s.source + ".", "To take over, " + takeOver + ", in the order that docs/guides/leaving-ingress-nginx.md gives."}
	if name := s.Values.Installation; name != "" {
		lines = append(lines, "Install it in a namespace of its own, such as signalbox-"+name+".")
	}
	if len(s.notes) > 0 {
		lines = append(lines, "", "What differs:")
	}
	for _, note := range s.notes {
		lines = append(lines, "- "+note)
	}
	if len(s.needless) > 0 {
		lines = append(lines, "", "These only run ingress-nginx itself, and need nothing: "+strings.Join(s.needless, ", ")+".")
	}
	var text strings.Builder
	for _, line := range lines {
		// A line break in a name or value must not end the comment.
		words := strings.FieldsFunc("# "+line, func(r rune) bool { return !unicode.IsPrint(r) })
		text.WriteString(strings.TrimSpace(strings.Join(words, " ")) + "\n")
	}
	return text.String()
}

func (s *settings) asValues() (string, error) {
	body, err := yaml.Marshal(s.Values)
	return s.header("rename sideBySideClasses to ingressClasses") + string(body), err
}

func (s *settings) asFlags() string {
	named := s.namedFlags()
	var flags []string
	for _, flag := range slices.Sorted(maps.Keys(named)) {
		// An empty --configmap keeps the standard one from being read, which may be another controller's.
		if named[flag] != "" || flag == ingressnginx.ConfigMapFlag && s.Values.Installation != "" {
			flags = append(flags, "--"+flag+"="+named[flag])
		}
	}
	if named[ingressnginx.ConfigMapFlag] == "" {
		s.notef("No ConfigMap is named here. If the controller has any, add --%s.", strings.Join(ingressnginx.ConfigMapFlags, ", --"))
	}
	s.notef("These are only the manager's flags. -o values also has the workload, the Services and the health check's port.")
	return s.header("rename --side-by-side-class to --ingress-class") + strings.Join(append(flags, s.Values.ExtraArgs...), "\n") + "\n"
}
