package kongnode

import (
	"fmt"
	"slices"
)

// Entity is one of Kong's, as JSON. A reference to another is an object that holds its id.
type Entity = map[string]any

// Config is a loaded document: every entity, nested or not, by its collection.
type Config map[string][]Entity

// Text returns a field that is a string, or "".
func Text(e Entity, field string) string {
	text, _ := e[field].(string)
	return text
}

// Texts returns a field that is a list.
func Texts(e Entity, field string) (texts []string) {
	list, _ := e[field].([]any)
	for _, value := range list {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

func object(e Entity, field string) Entity {
	inner, _ := e[field].(Entity)
	return inner
}

func number(e Entity, field string) int {
	value, _ := e[field].(float64)
	return int(value)
}

// Named returns the entity with that id, name or username, or nil.
func (c Config) Named(collection, name string) Entity {
	at := slices.IndexFunc(c[collection], func(e Entity) bool { return e["id"] == name || e["name"] == name || e["username"] == name })
	if at < 0 {
		return nil
	}
	return c[collection][at]
}

// Parent follows a reference, such as a route's "service".
func (c Config) Parent(e Entity, field string) Entity {
	return c.Named(field+"s", Text(object(e, field), "id"))
}

// Children returns the entities of a collection whose field refers to the parent.
func (c Config) Children(collection, field string, parent Entity) (children []Entity) {
	for _, e := range c[collection] {
		if parent != nil && object(e, field)["id"] == parent["id"] {
			children = append(children, e)
		}
	}
	return children
}
