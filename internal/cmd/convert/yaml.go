package convert

import (
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// WriteYAML prints the objects as documents, with their fields in the order of the API's types.
func (r *Result) WriteYAML(out io.Writer) error {
	for _, object := range r.Objects {
		encoded, err := json.Marshal(object.Value)
		if err != nil {
			return err
		}
		var document yaml.Node
		if err := yaml.Unmarshal(encoded, &document); err != nil {
			return err
		}
		root := document.Content[0]
		root.Content = ordered(root.Content, "apiVersion", "kind", "metadata", "spec", "data")
		tidy(root)

		var text strings.Builder
		text.WriteString("---\n")
		for _, comment := range object.Comments {
			text.WriteString("# " + strings.Join(strings.Fields(comment), " ") + "\n")
		}
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(root); err != nil {
			return err
		}
		if _, err := io.WriteString(out, text.String()); err != nil {
			return err
		}
	}
	return nil
}

// ordered keeps only the named entries of a mapping.
func ordered(entries []*yaml.Node, keys ...string) (kept []*yaml.Node) {
	for _, key := range keys {
		for pair := range slices.Chunk(entries, 2) {
			if pair[0].Value == key {
				kept = append(kept, pair...)
			}
		}
	}
	return kept
}

// notTextInOlderYAML matches what Kubernetes, which reads YAML 1.1, would take for a boolean or a number.
var notTextInOlderYAML = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// tidy turns JSON's style into YAML's.
func tidy(node *yaml.Node) {
	node.Style = 0
	if node.Tag == "!!str" && strings.Contains(node.Value, "\n") {
		node.Style = yaml.LiteralStyle
	} else if node.Tag == "!!str" && notTextInOlderYAML.MatchString(node.Value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		tidy(child)
	}
	isLong := func(item *yaml.Node) bool {
		return item.Kind != yaml.ScalarNode || strings.ContainsAny(item.Value, "./")
	}
	if node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, isLong) {
		node.Style = yaml.FlowStyle
	}
}
