package manifest

import (
	"regexp"
	"slices"
	"strconv"
)

// position is the line of a value, and of those inside it.
type position struct {
	// key is empty in a list.
	key      string
	line     int
	children []*position
}

var fieldStep = regexp.MustCompile(`\[([^\]]*)\]|([^.\[\]]+)`)

// child returns a field or list item, or nil. Of two fields with one key, the last counts.
func (p *position) child(step string) *position {
	for _, child := range slices.Backward(p.children) {
		if child.key == step {
			return child
		} else if child.key == "" {
			break
		}
	}
	if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(p.children) {
		return p.children[index]
	}
	return nil
}

// lineOf follows a path such as spec.rules[0].host as far as the manifest has it.
func (p *position) lineOf(field string) int {
	for _, step := range fieldStep.FindAllStringSubmatch(field, -1) {
		next := p.child(step[1] + step[2])
		if next == nil {
			break
		}
		p = next
	}
	return p.line
}

// Line returns the line of a field, or of the nearest thing around it. For "" it is the object's first.
func (o *Object) Line(field string) int {
	if o.lines == nil {
		return 0
	}
	return o.lines.lineOf(field)
}
