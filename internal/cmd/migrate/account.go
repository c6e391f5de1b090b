package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// handling says what becomes of a value or a field, and of all below it. The zero value means that it is carried over.
type handling struct {
	// needless is true for what only runs ingress-nginx itself.
	needless bool
	// advice says what to do about one that is not carried over.
	advice string
	// onlyIf is the path of the switch without which it has no effect.
	onlyIf string
}

var (
	carried  = handling{}
	needless = handling{needless: true}
)

func advise(advice string) handling { return handling{advice: advice} }

// unknownAdvice is for what is newer than the tables, or misspelt.
const unknownAdvice = "it is unknown here, so see whether Signalbox's values have a counterpart"

// handlings are by dotted path. The longest path that fits counts.
type handlings map[string]handling

// add gives several paths, separated by white space, one handling.
func (h handlings) add(how handling, prefix, paths string) handlings {
	for path := range strings.FieldsSeq(paths) {
		h[prefix+path] = how
	}
	return h
}

func (h handlings) hasBelow(path string) bool {
	for other := range h {
		if strings.HasPrefix(other, path+".") {
			return true
		}
	}
	return false
}

// document is an object or a file of values, as JSON decodes it.
type document map[string]any

func documentOf[T any](value T) document {
	var decoded document
	encoded, _ := json.Marshal(value) // API types always encode.
	_ = json.Unmarshal(encoded, &decoded)
	return decoded
}

func (d document) get(path string) any {
	var value any = map[string]any(d)
	for key := range strings.SplitSeq(path, ".") {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !isEmpty(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == "" || value == false || value == 0.0
	}
}

// isGiven is also true for false and zero, which may differ from a default.
func isGiven(value any) bool {
	fields, _ := value.(map[string]any)
	return len(fields) > 0 || value == false || value == 0.0 || !isEmpty(value)
}

// remarks are the comments above the output.
type remarks struct {
	notes    []string
	needless []string
}

func (r *remarks) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *remarks) needsNothing(name string) {
	if !slices.Contains(r.needless, name) {
		r.needless = append(r.needless, name)
	}
}

// account names all in a document that is not carried over. owner goes before each path.
func (r *remarks) account(owner string, whole document, table handlings) {
	// decider is the longest path so far that the table has.
	var visit func(path, decider string, value any)
	visit = func(path, decider string, value any) {
		if _, listed := table[path]; listed {
			decider = path
		}
		if fields, isMap := value.(map[string]any); isMap && (path == "" || table.hasBelow(path)) {
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				visit(strings.TrimPrefix(path+"."+key, "."), decider, fields[key])
			}
			return
		}
		how, known := table[decider]
		if !known {
			how, decider = advise(unknownAdvice), path
		}
		switchedOff := how.onlyIf != "" && isEmpty(whole.get(how.onlyIf))
		// Under a switch that is on, even a group of false values changes something.
		isSwitchedOnGroup := how.onlyIf != "" && isGiven(value)
		switch {
		case switchedOff:
		case how.needless && isGiven(value):
			r.needsNothing(owner + decider)
		case how.advice != "" && (!isEmpty(value) || isSwitchedOnGroup):
			r.notef("%s%s is not carried over: %s.", owner, decider, how.advice)
		}
	}
	visit("", "", map[string]any(whole))
}
