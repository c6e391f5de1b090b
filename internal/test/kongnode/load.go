package kongnode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Faults are why a document is refused.
type Faults struct{ list []fault }

type fault struct {
	*placed
	field, message string
	// flattens is false for the errors that Kong leaves in fields.
	flattens bool
}

// placed is an entity and where it stands in the document.
type placed struct {
	collection  string
	input, flat Entity
	position    []string
}

func (f *Faults) String() string {
	var lines []string
	for _, one := range f.list {
		lines = append(lines, fmt.Sprintf("%s %s: %s", strings.Join(one.position, "."), one.field, one.message))
	}
	return strings.Join(lines, "\n")
}

func (f *Faults) body(flatten, lose bool) Entity {
	fields, flattened := Entity{}, []Entity{}
	for _, one := range f.list {
		if flatten && one.flattens && !lose {
			detail := Entity{"type": "field", "field": one.field, "message": one.message}
			if one.field == "" {
				detail = Entity{"type": "entity", "message": one.message}
			}
			entry := Entity{"entity_type": strings.TrimSuffix(one.collection, "s"), "entity": one.input, "errors": []Entity{detail}}
			for _, name := range []string{"id", "name", "tags"} {
				if one.input[name] != nil {
					entry["entity_"+name] = one.input[name]
				}
			}
			flattened = append(flattened, entry)
		} else if !flatten || len(one.position) == 0 {
			at := fields
			for _, step := range one.position {
				if at[step] == nil {
					at[step] = Entity{}
				}
				at = object(at, step)
			}
			at[cmp.Or(one.field, "@entity")] = one.message
		}
	}
	body := Entity{"code": 14, "name": "invalid declarative configuration", "message": "declarative config is invalid: " + f.String(), "fields": fields}
	if flatten {
		body["flattened_errors"] = flattened
		if len(flattened) == 0 {
			body["flattened_errors"] = Entity{}
		}
	}
	return body
}

// loader is one pass over a document.
type loader struct {
	missing []string
	config  Config
	all     []*placed
	faults  []fault
}

func (l *loader) fail(p *placed, field, format string, args ...any) {
	l.faults = append(l.faults, fault{p, field, fmt.Sprintf(format, args...), len(p.position) > 0})
}

// Load checks a JSON document in Kong's stages, on a node that lacks some bundled plugins.
func Load(text []byte, missing ...string) (Config, *Faults) {
	l, root := &loader{missing: missing, config: Config{}}, &placed{}
	if err := json.Unmarshal(text, &root.input); err != nil {
		l.fail(root, "", "failed parsing declarative configuration")
	}
	if root.input["_format_version"] != "3.0" {
		l.fail(root, "_format_version", "expected 3.0")
	}
	l.walk(root, schemas[""])
	for _, stage := range []func(){l.checkSchemas, l.checkReferences, l.checkUnique} {
		if len(l.faults) == 0 {
			stage()
		}
	}
	if len(l.faults) > 0 {
		return nil, &Faults{l.faults}
	}
	return l.config, nil
}

func (l *loader) walk(parent *placed, s schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.input)) {
		if !slices.Contains(strings.Fields(s.nested), name) {
			if !slices.Contains(strings.Fields("id tags "+s.fields), name) {
				l.fail(parent, name, "unknown field")
			}
			continue
		}
		list, ok := parent.input[name].([]any)
		if !ok {
			l.fail(parent, name, "expected an array")
		}
		for i, value := range list {
			input, _ := value.(Entity)
			p := &placed{collection: name, input: input, flat: Entity{"id": uuid.NewString()}, position: append(slices.Clip(parent.position), name, strconv.Itoa(i+1))}
			maps.Copy(p.flat, input)
			for _, nested := range strings.Fields(schemas[name].nested) {
				delete(p.flat, nested)
			}
			if parent.collection != "" {
				p.flat[strings.TrimSuffix(parent.collection, "s")] = Entity{"id": parent.flat["id"]}
			}
			l.all, l.config[name] = append(l.all, p), append(l.config[name], p.flat)
			l.walk(p, schemas[name])
		}
	}
}

func (l *loader) checkSchemas() {
	for _, p := range l.all {
		s, c := schemas[p.collection], checker{l, p}
		for _, field := range strings.Fields(s.required) {
			c.want(p.input[field] != nil && p.input[field] != "", field, "required field missing")
		}
		c.want(uuid.Validate(Text(p.flat, "id")) == nil, "id", "expected a valid UUID")
		for _, tag := range Texts(p.input, "tags") {
			c.want(tag != "" && !strings.ContainsAny(tag, ",/"), "tags", "invalid tag '%s': expected printable ascii (except `,` and `/`)", tag)
		}
		if s.check != nil {
			s.check(c, p.input)
		}
	}
}

func (l *loader) checkReferences() {
	for _, p := range l.all {
		resolve := func(field, collection, name string) any {
			found := l.config.Named(collection, name)
			if found == nil {
				l.faults = append(l.faults, fault{p, field, fmt.Sprintf("invalid reference '%s: %s' (no such entry in '%s')", field, name, collection), false})
			}
			return Entity{"id": found["id"]}
		}
		for field, collection := range map[string]string{"service": "services", "route": "routes", "consumer": "consumers", "client_certificate": "certificates"} {
			if name := Text(p.input, field); name != "" {
				p.flat[field] = resolve(field, collection, name)
			}
		}
		for _, id := range Texts(p.input, "ca_certificates") {
			resolve("ca_certificates", "ca_certificates", id)
		}
	}
}

func (l *loader) checkUnique() {
	seen := map[string]bool{}
	for _, p := range l.all {
		for _, fields := range strings.Fields("id " + schemas[p.collection].unique) {
			var values []any
			for field := range strings.SplitSeq(fields, "+") {
				values = append(values, p.flat[field])
			}
			key := fmt.Sprint(p.collection, fields, values)
			if values[0] != nil && seen[key] {
				l.fail(p, "", "uniqueness violation: '%s' entity with %s set to '%v' already declared", p.collection, fields, values[0])
			}
			seen[key] = true
		}
	}
}
