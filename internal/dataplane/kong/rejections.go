package kong

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type partKind uint8

const (
	routePart partKind = iota
	servicePart
	pluginPart
	consumerPart
	credentialPart
	certificatePart
	terminationPart
)

// part is something that a document can do without. It stops being equal when its object changes.
type part struct {
	what partKind
	// identity is comparable, and of one type for each kind.
	identity any
}

type stagedProgram struct {
	program *Program
	stage   stage
}

// rejections gives Kong's complaint about each part, fit for an Event.
type rejections map[part]string

// refusal is the body of a 400. It echoes secrets, and so is never logged.
type refusal struct {
	// Fields mirrors the document's shape.
	Fields map[string]any `json:"fields"`
	// Flattened is a list of entityError, or {} when empty.
	Flattened json.RawMessage `json:"flattened_errors"`
}

type entityError struct {
	Type   string   `json:"entity_type"`
	Name   string   `json:"entity_name"`
	ID     string   `json:"entity_id"`
	Tags   []string `json:"entity_tags"`
	Errors []fault  `json:"errors"`
}

type fault struct {
	Field    string   `json:"field"`
	Message  string   `json:"message"`
	Messages []string `json:"messages"`
}

func (r *refusal) entityErrors() (list []entityError) {
	var entries []json.RawMessage
	_ = json.Unmarshal(r.Flattened, &entries) // Anything but a list holds none.
	for _, entry := range entries {
		var e entityError
		_ = json.Unmarshal(entry, &e) // A field of another shape leaves the others filled.
		list = append(list, e)
	}
	return list
}

// blame returns the parts of the document that a refusal is about.
func (r *refusal) blame(d *document) rejections {
	found, index := rejections{}, indexOf(d)
	note := func(e *entity, faults []fault) {
		for _, p := range e.parts {
			found[p] = cmp.Or(found[p], word(faults, e.confidential))
		}
	}
	for _, e := range r.entityErrors() {
		for _, key := range []string{e.ID, e.Type + "/" + e.Name, sourceKey(e.Tags)} {
			for _, match := range index[key] {
				note(match, e.Errors)
			}
			if len(index[key]) > 0 {
				break
			}
		}
	}
	if len(found) > 0 {
		return found
	}
	byPosition(r.Fields["services"], d.Services, func(s *service, faults any) {
		own, _ := faults.(map[string]any)
		byPosition(own["routes"], s.Routes, func(r *route, faults any) { note(&r.entity, flatten("", faults)) })
		if own["routes"] == nil {
			note(&s.entity, flatten("", faults))
		}
	})
	byPosition(r.Fields["upstreams"], d.Upstreams, func(u *upstream, faults any) { note(&u.entity, flatten("", faults)) })
	byPosition(r.Fields["consumers"], d.Consumers, func(c *consumer, faults any) { note(&c.entity, flatten("", faults)) })
	byPosition(r.Fields["plugins"], d.Plugins, func(p *plugin, faults any) { note(&p.entity, flatten("", faults)) })
	byPosition(r.Fields["certificates"], d.Certificates, func(c *certificate, faults any) { note(&c.entity, flatten("", faults)) })
	byPosition(r.Fields["ca_certificates"], d.Authorities, func(c *certificate, faults any) { note(&c.entity, flatten("", faults)) })
	return found
}

// indexOf finds entities by id, or else by name, or else by the object in their tags.
func indexOf(d *document) map[string][]*entity {
	index := map[string][]*entity{}
	add := func(key string, e *entity) { index[key] = append(index[key], e) }
	for _, s := range d.Services {
		add(s.ID, &s.entity)
		for _, r := range s.Routes {
			add(r.ID, &r.entity)
		}
	}
	for _, u := range d.Upstreams {
		add("upstream/"+u.Name, &u.entity)
	}
	for _, p := range d.Plugins {
		add(p.ID, &p.entity)
	}
	for _, c := range d.Consumers {
		add(c.ID, &c.entity)
		for _, list := range c.credentials {
			for _, credential := range list {
				add(sourceKey(credential.Tags), &credential.entity)
			}
		}
	}
	for _, c := range slices.Concat(d.Certificates, d.Authorities) {
		add(c.ID, &c.entity)
		for _, sni := range c.SNIs {
			add("sni/"+sni.Name, &c.entity)
		}
	}
	return index
}

func sourceKey(tags []string) string {
	return "tags/" + strings.Join(slices.Sorted(slices.Values(tags)), ",")
}

// byPosition visits the entities that have faults. Lua writes a list with many gaps as an object, counted from 1.
func byPosition[E any](faults any, entities []E, visit func(E, any)) {
	list, _ := faults.([]any)
	sparse, _ := faults.(map[string]any)
	for i, e := range entities {
		if i < len(list) && list[i] != nil {
			visit(e, list[i])
		} else if own := sparse[strconv.Itoa(i+1)]; own != nil {
			visit(e, own)
		}
	}
}

func flatten(field string, faults any) (list []fault) {
	switch value := faults.(type) {
	case string:
		return []fault{{Field: field, Message: value}}
	case []any:
		for _, inner := range value {
			list = append(list, flatten(field, inner)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			list = append(list, flatten(strings.Trim(field+"."+strings.TrimPrefix(name, "@entity"), "."), value[name])...)
		}
	}
	return list
}

// harmless matches the messages of Kong's that quote no value.
var harmless = regexp.MustCompile(`^(unknown field|required field missing|expected an? (string|integer|number|boolean|array|set|map|record)|` +
	`plugin '[\w-]+' not enabled; add it to the 'plugins' configuration property)$`)

const maxComplaint = 400

// word is never empty.
func word(faults []fault, confidential bool) string {
	var parts []string
	for _, f := range faults {
		message := strings.TrimSpace(f.Message + " " + strings.Join(f.Messages, ", "))
		if confidential && !harmless.MatchString(message) {
			message = "not valid; Kong's words are withheld, since they may quote a Secret"
		}
		if f.Field != "" {
			message = f.Field + ": " + message
		}
		parts = append(parts, message)
	}
	slices.Sort(parts)
	text := strings.Join(strings.Fields(strings.Join(slices.Compact(parts), "; ")), " ")
	if len(text) > maxComplaint {
		text = strings.ToValidUTF8(text[:maxComplaint], "") + "..."
	}
	return cmp.Or(text, "it gives no reason")
}
