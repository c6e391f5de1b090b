package variable

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// Scope says what the variables mean in one Ingress, or in the ConfigMap.
type Scope struct {
	// Namespace and Ingress are empty in the ConfigMap, where only a request can tell them.
	Namespace, Ingress string
	// Declared are the variables that snippets and maps make.
	Declared map[string]*routing.CustomVariable
	// OwnScheme makes $scheme say how the request really came, as it does where the ConfigMap trusts forwarded headers.
	OwnScheme bool
}

var variablePattern = regexp.MustCompile(`\$(?:([1-9])|\{(\w+)\}|([A-Za-z_]\w*))`)

// Text parses a directive's argument, which may be empty or have several lines.
func (s *Scope) Text(arg string) (parts routing.Template, err error) {
	done := 0
	for _, at := range variablePattern.FindAllStringIndex(arg, -1) {
		part, err := s.Lookup(strings.Trim(arg[at[0]:at[1]], "${}"))
		if err != nil {
			return nil, err
		}
		if at[0] > done {
			parts = append(parts, routing.TemplatePart{Text: arg[done:at[0]]})
		}
		parts = append(parts, part)
		done = at[1]
	}
	if done < len(arg) {
		parts = append(parts, routing.TemplatePart{Text: arg[done:]})
	}
	return parts, nil
}

// Lookup finds one by its name, without the $.
func (s *Scope) Lookup(written string) (routing.TemplatePart, error) {
	name := strings.ToLower(written)
	if custom := s.Declared[name]; custom != nil && name != filterspec.QueryVariable {
		return routing.TemplatePart{Variable: routing.VarCustom, Custom: custom}, nil
	}
	switch {
	case len(name) == 1 && '1' <= name[0] && name[0] <= '9':
		return routing.TemplatePart{Variable: routing.VarCapture, Text: name}, nil
	case name == "namespace" && s.Namespace != "":
		return routing.TemplatePart{Text: s.Namespace}, nil
	case name == "ingress_name" && s.Ingress != "":
		return routing.TemplatePart{Text: s.Ingress}, nil
	case name == "literal_dollar":
		return routing.TemplatePart{Text: "$"}, nil
	case name == "content_type" || name == "content_length":
		name = "http_" + name
	case name == "scheme" && s.OwnScheme:
		return routing.TemplatePart{Variable: routing.VarConnectionScheme}, nil
	}
	if variable, ok := plainVariables[name]; ok {
		return routing.TemplatePart{Variable: variable}, nil
	}
	for _, family := range families {
		if rest, ok := strings.CutPrefix(name, family.prefix); ok && rest != "" {
			if family.header {
				return routing.TemplatePart{Variable: family.variable, Text: http.CanonicalHeaderKey(strings.ReplaceAll(rest, "_", "-"))}, nil
			}
			return routing.TemplatePart{Variable: family.variable, Text: written[len(family.prefix):]}, nil
		}
	}
	return routing.TemplatePart{}, parse.Unsupported(fmt.Errorf("uses the variable $%s, which is not supported", parse.Clip(written)))
}

// ReplaceUnknown puts other text in place of each variable that is not supported.
func (s *Scope) ReplaceUnknown(text, replacement string) string {
	return variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		if _, err := s.Text(variable); err != nil {
			return replacement
		}
		return variable
	})
}

// MeaningsIn describes what the variables in a text mean here. Two settings that agree on it compile that text alike.
func (s *Scope) MeaningsIn(text string) string {
	if !strings.Contains(text, "$") {
		return ""
	}
	text = strings.ToLower(text)
	var meanings []string
	if s.OwnScheme {
		meanings = append(meanings, "own scheme")
	}
	if strings.Contains(text, "namespace") {
		meanings = append(meanings, "namespace "+s.Namespace)
	}
	if strings.Contains(text, "ingress_name") {
		meanings = append(meanings, "ingress "+s.Ingress)
	}
	for name, variable := range s.Declared {
		if strings.Contains(text, name) {
			meanings = append(meanings, describeVariable(variable))
		}
	}
	slices.Sort(meanings)
	return strings.Join(meanings, "\n")
}

func describeVariable(variable *routing.CustomVariable) string {
	// A map is the ConfigMap's own, and whatever is compiled with it keeps its address from being used again.
	if variable.Source != nil {
		return fmt.Sprintf("map %p", variable)
	}
	return fmt.Sprintf("%s %t %v", variable.Name, variable.Fixed, variable.Default)
}
