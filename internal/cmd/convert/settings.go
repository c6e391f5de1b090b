package convert

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// settings is ingress-nginx's ConfigMap, taken apart.
type settings struct {
	// defaults are those of annotations. auth has the global-auth keys, under the annotations' names.
	defaults, auth annotations
	// rest go into the Gateways' parameters.
	rest annotations
	// lost is what no route keeps, or empty.
	lost string
}

// addressKeys concern the address as a whole, and so still count for the routes that share it.
var addressKeys = []string{
	"ssl-protocols", "ssl-ciphers", "ssl-reject-handshake", "use-http2", "use-proxy-protocol", "large-client-header-buffers",
	"log-format-upstream", "log-format-escape-json", "log-format-escape-none", "skip-access-log-urls",
	"disable-access-log", "disable-http-access-log", "disable-stream-access-log",
}

// authorKeys limit what an Ingress may say. One that goes past them is withheld.
var authorKeys = []string{"allow-snippet-annotations", "annotations-risk-level", "annotation-value-word-blocklist"}

func (c *conversion) readSettings() *settings {
	s := &settings{defaults: annotations{}, auth: annotations{}, rest: annotations{}}
	if c.Settings == nil {
		return s
	}
	// A key with a finding of its own is not needed, or not valid.
	unused := map[string]bool{}
	for _, finding := range configmap.Check(c.Settings, c.ConfigMaps).Findings {
		unused[finding.Field] = finding.Reason != "DeliberateDifference"
	}
	var staying []string
	for key, value := range configmap.Entries(c.Settings.Data) {
		value = strings.TrimSpace(value)
		known := annotation.Lookup(key)
		switch {
		case value == "" || unused[configmap.Field(key)] || slices.Contains(authorKeys, key):
		case slices.Contains(addressKeys, key):
			staying = append(staying, key)
			// It also says whose forwarded headers count.
			if key == "use-proxy-protocol" {
				s.rest[key] = value
			}
		case key == "otlp-collector-host":
			s.lost = "traces go to the manager's OTEL_EXPORTER_OTLP_ENDPOINT, not to the ConfigMap's otlp-collector-host"
		case known != nil && known.Global:
			s.defaults[key] = value
		case strings.HasPrefix(key, "global-auth-"):
			s.auth[strings.TrimPrefix(key, "global-")] = value
		default:
			s.rest[key] = value
		}
	}
	if len(staying) > 0 {
		c.notes = append(c.notes, "Keep ConfigMap "+c.Settings.Namespace+"/"+c.Settings.Name+" for what it says of the address as a whole: "+strings.Join(staying, ", ")+".")
	}
	return s
}

// applyTo writes the ConfigMap's defaults and its authentication into an Ingress's annotations.
func (s *settings) applyTo(own annotations) {
	for key, value := range s.defaults {
		if own[key] == "" || isIgnored(key, own[key]) {
			own[key] = value
		}
	}
	exempt := own.isFalse("enable-global-auth")
	delete(own, "enable-global-auth")
	if own["auth-url"] != "" || exempt || s.auth["auth-url"] == "" {
		return
	}
	maps.DeleteFunc(own, func(key, _ string) bool { return slices.Contains(forwardAuthAnnotations, key) })
	maps.Copy(own, s.auth)
}

// isIgnored is true of a malformed value, in whose place the default counts.
func isIgnored(key, value string) bool {
	known, scratch := annotation.Lookup(key), annotation.Defaults(routing.Nginx)
	return known.Parse != nil && !strings.Contains(value, "$") && known.Parse(&scratch, value) != nil
}

// hasAny reports whether the parameters have a key that holds one of the words.
func (s *settings) hasAny(words ...string) bool {
	for key := range s.rest {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(key, word) }) {
			return true
		}
	}
	return false
}

// localize copies into a namespace the ConfigMap that a key names in another, and has the key name the copy. The copy may be nil.
func (c *conversion) localize(values annotations, key, from, namespace string) *corev1.ConfigMap {
	name, err := parse.NamespacedName(values[key], from)
	if err != nil || name.Namespace == namespace {
		return nil
	}
	original, err := c.ConfigMaps.Get(name.Namespace, name.Name)
	if err != nil {
		c.note("Copy ConfigMap " + name.String() + " into namespace " + namespace + ": " + key + " names it, and the input lacks it.")
		values[key] = name.Name
		return nil
	}
	values[key] = trimName(name.Namespace+"-"+name.Name, 253)
	if c.uniqueName("ConfigMap", namespace, values[key]) != values[key] {
		return nil // It has been printed.
	}
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: values[key]},
		Data:       original.Data,
	}
}

func (c *conversion) note(text string) {
	if !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}
