package plugin

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Vault is what {vault://env/NAME} may refer to.
type Vault struct {
	// Names are those of environment variables. A final * stands for any ending.
	Names []string
	// LookupEnv is nil where the proxy's environment is not at hand, as in `signalbox check`.
	LookupEnv func(string) (string, bool)
}

// These take the place of a variable's value where the proxy's environment is not at hand.
const (
	anyText = "vault.invalid"
	anyURL  = "https://" + anyText
)

// referable is text for a field that Kong lets refer to a vault.
func (s *settings) referable(name, standard, standIn string) string {
	return s.resolve(name, s.text(name, standard), standIn)
}

// resolve replaces {vault://env/NAME} and {vault://env/NAME/KEY}, and returns other text as it is.
func (s *settings) resolve(field, text, standIn string) string {
	if !strings.HasPrefix(text, "{vault://") || !strings.HasSuffix(text, "}") {
		return text
	}
	reference, err := url.Parse(text[1 : len(text)-1])
	if err != nil || reference.Host != "env" {
		s.fault(field, "refers to a vault other than env; take the value from a Secret with configPatches")
		return standIn
	}
	resource := strings.Trim(reference.Path, "/")
	key := ""
	if at := strings.LastIndexByte(resource, '/'); at >= 0 && !strings.HasSuffix(reference.Path, "/") {
		resource, key = resource[:at], resource[at+1:]
	}
	variable := strings.ToUpper(strings.ReplaceAll(reference.Query().Get("prefix")+resource, "-", "_"))
	if !fieldName().MatchString(variable[:min(len(variable), 40)]) {
		s.fault(field, "names no variable in its vault reference")
		return standIn
	}
	allowed := slices.ContainsFunc(s.vault.Names, func(name string) bool {
		start, wild := strings.CutSuffix(strings.TrimSpace(name), "*")
		return variable == start || wild && strings.HasPrefix(variable, start)
	})
	if !allowed {
		s.fault(field, "refers to the variable %s, which an administrator must list in --kong-vault-env", variable)
		return standIn
	}
	if s.vault.LookupEnv == nil {
		return standIn
	}
	value, found := s.vault.LookupEnv(variable)
	if found && key != "" {
		value, found = entryOf(value, key)
		if !found {
			s.fault(field, "refers to a key that the variable %s, as a JSON object, does not have", variable)
		}
	} else if !found || value == "" {
		s.fault(field, "refers to the variable %s, which the proxy's environment does not have", variable)
	}
	return cmp.Or(value, standIn)
}

func entryOf(object, key string) (text string, found bool) {
	var entries map[string]json.RawMessage
	_ = json.Unmarshal([]byte(object), &entries) // Anything else has no entries.
	err := json.Unmarshal(entries[key], &text)
	return text, err == nil && text != ""
}
