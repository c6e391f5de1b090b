package manifest

import (
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlConverter turns nodes into JSON values, as kubectl would.
type yamlConverter struct {
	lineOffset int
	// budget bounds what aliases may expand to, in bytes and nodes.
	budget int
	values int
}

// kubectl reads YAML 1.1, in which these are booleans too unless they are quoted.
var olderBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (c *yamlConverter) convert(node *yaml.Node, depth int) (any, *position, error) {
	at := &position{line: node.Line + c.lineOffset}
	if depth > MaxDepth {
		return nil, nil, tooDeep(at.line)
	}
	c.budget -= 1 + len(node.Value)
	if c.budget < 0 {
		return nil, nil, errorAt(at.line, "has aliases that expand to more than ten times its size")
	}
	c.values++
	if c.values > MaxValues {
		return nil, nil, tooMany(c.lineOffset + 1)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, depth+1)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, child := range node.Content {
			item, lines, err := c.convert(child, depth+1)
			if err != nil {
				return nil, nil, err
			}
			items[i], at.children = item, append(at.children, lines)
		}
		return items, at, nil
	case yaml.MappingNode:
		fields, err := c.mapping(node, at, depth)
		return fields, at, err
	default:
		return scalar(node), at, nil
	}
}

func (c *yamlConverter) mapping(node *yaml.Node, at *position, depth int) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []document
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, errorAt(key.Line+c.lineOffset, "has a key that is not text")
		}
		value, lines, err := c.convert(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.ShortTag() == "!!merge" {
			merged = append(merged, document{value: value, lines: lines})
			continue
		}
		if _, taken := fields[key.Value]; taken {
			return nil, repeatedKey(key.Value, key.Line+c.lineOffset, at.child(key.Value).line)
		}
		lines.key, lines.line = key.Value, key.Line+c.lineOffset
		fields[key.Value], at.children = value, append(at.children, lines)
	}
	for _, from := range merged {
		merge(fields, at, from.value, from.lines)
	}
	return fields, nil
}

// merge carries out "<<", which never replaces a field.
func merge(fields map[string]any, at *position, from any, lines *position) {
	switch from := from.(type) {
	case []any:
		for i, item := range from {
			merge(fields, at, item, lines.children[i])
		}
	case map[string]any:
		for _, child := range lines.children {
			if _, taken := fields[child.key]; !taken {
				fields[child.key], at.children = from[child.key], append(at.children, child)
			}
		}
	}
}

func scalar(node *yaml.Node) any {
	if truth, ok := olderBooleans[node.Value]; ok && node.Style == 0 {
		return truth
	}
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(node.Value, "true")
	case "!!int":
		var number int64
		if node.Decode(&number) == nil {
			return number
		}
		fallthrough
	case "!!float":
		var number float64
		if node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return number
		}
	}
	return node.Value
}
