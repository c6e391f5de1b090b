package configmap

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/spelling"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var SnippetKeys = []string{"http-snippet", annotation.ServerSnippet, "location-snippet", "global-auth-snippet"}

// Parse reads the keys. What is wrong with them is in the result's findings.
func Parse(name types.NamespacedName, data map[string]string, others Getter) *Config {
	c := newConfig(routing.Nginx)
	c.Name = name
	c.Exists = true
	c.Data = data
	c.configMaps = others
	c.Defaults.Variables.OwnScheme, _ = parse.Boolean(strings.TrimSpace(data["use-forwarded-headers"]))
	var snippets [][]conf.Directive
	for _, key := range SnippetKeys {
		snippets = append(snippets, snippet.Parse(data[key]).Directives) // Reading the key reports a fault.
	}
	c.Defaults.Variables.DeclareMaps(snippets[0])
	c.Defaults.Variables.DeclareAll(snippets...)
	c.Auth = c.Defaults
	for key, text := range Entries(data) {
		if key != "http-snippet" {
			c.read(key, text)
		}
	}
	// It is last in ingress-nginx's configuration too.
	c.read("http-snippet", data["http-snippet"])
	c.finish()
	c.checkSnippets()
	for _, key := range []string{"http-snippet", annotation.ServerSnippet, "location-snippet"} {
		for _, warning := range snippet.Ignored(snippet.Parse(data[key]).Directives) {
			c.Findings.Add(report.Warnf(reason.UnsupportedSnippet, Field(key), "%v", warning).Fix("remove that directive"))
		}
	}
	c.configMaps = nil
	return c
}

func (c *Config) read(name, text string) {
	text = strings.TrimSpace(text)
	if text == "" {
		return
	}
	key := keyNamed(name)
	if key == nil {
		c.readUnknown(name, text)
		return
	}
	c.known++
	switchedOff := misplaced.SwitchedOff(text)
	if key.Support == annotation.NoEffect || (key.Support == annotation.Unsupported && switchedOff) {
		c.Findings.Add(report.Notef(reason.IgnoredAnnotation, Field(name), "%s is not needed: %s", name, key.Meaning))
		return
	}
	c.effective++
	if key.Restricts && !switchedOff {
		c.restricts = true
	}
	if key.Support == annotation.Unsupported {
		c.reject(key, report.Warnf(reason.UnsupportedAnnotation, Field(name), "this key is not supported").Fix("%s", key.Meaning))
		return
	}
	err := key.parse(c, text)
	if err == nil {
		return
	}
	finding := report.Warnf(reason.InvalidAnnotation, Field(name), "the value %q %v", parse.Clip(text), err).Fix("correct it, or remove the key")
	if errors.As(err, new(snippet.Error)) {
		finding.Reason = reason.UnsupportedSnippet
		finding.Message = err.Error()
	}
	c.reject(key, finding)
}

// readUnknown reports a key that ingress-nginx does not have, and fails closed if it was meant as a guard.
func (c *Config) readUnknown(name, text string) {
	nearest, isSlip := spelling.Nearest(name, keyNames)
	meantAsGuard := misplaced.SoundsLikeGuard(name)
	if isSlip {
		_, alsoSpeltRight := c.Data[nearest]
		meantAsGuard = keyNamed(nearest).Restricts && !alsoSpeltRight
	}
	finding := report.Warnf(reason.UnknownAnnotation, Field(name), "this key is unknown").Fix("the nearest known one is %s", nearest)
	finding.AsOriginal = true
	c.reject(&Key{Restricts: meantAsGuard && !misplaced.SwitchedOff(text)}, finding)
}

// reject reports a key that is not carried out, and fails closed if it restricts access.
func (c *Config) reject(key *Key, finding report.Finding) {
	if key.Restricts {
		finding.Severity = report.Refusal
		finding.Message += ", so every route of the class answers 503"
	} else {
		finding.Message += ", so it is ignored"
	}
	c.Findings.Add(finding)
}

// checkSnippets compiles them once with no Ingress, so that their faults are the ConfigMap's.
func (c *Config) checkSnippets() {
	rejecter := func(key string) func(error) {
		return func(err error) {
			c.Findings.Add(report.Refusef(reason.UnsupportedSnippet, Field(key), "%v, so every route of the class answers 503", err).Fix("correct or remove that directive"))
		}
	}
	server := c.HTTP.Inner()
	common := snippet.Compiler{Beside: c.ServerSnippet}
	snippet.Compile(server, snippet.InServer, snippet.Source{Compiler: common, Directives: c.ServerSnippet, OnFault: rejecter(annotation.ServerSnippet)})
	location := server.Inner()
	location.OwnLocation = location
	location.Forwards = true
	snippet.Compile(location, snippet.InLocation, snippet.Source{Compiler: common, Directives: c.LocationSnippet, OnFault: rejecter("location-snippet")})
}

// Checked is what a ConfigMap would do as the controller's.
type Checked struct {
	Findings report.Findings
	// Known counts the keys that are ingress-nginx's, and Effective those of them that are needed.
	Known, Effective int
	// Guards is true if a key restricts access.
	Guards bool
}

// Check says what is wrong with, or not needed in, the settings of a ConfigMap.
func Check(object *corev1.ConfigMap, others Getter) Checked {
	c := Parse(types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, object.Data, others)
	return Checked{Findings: c.Findings, Known: c.known, Effective: c.effective, Guards: c.restricts}
}

// Field is where a key stands, for a finding.
func Field(key string) string { return "data[" + key + "]" }

// Entries yields the data of a ConfigMap in the order of its keys.
func Entries(data map[string]string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if !yield(key, data[key]) {
				return
			}
		}
	}
}
