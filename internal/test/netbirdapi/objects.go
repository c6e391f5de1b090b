package netbirdapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Object is a JSON object.
type Object map[string]any

// Text returns a string field, or "".
func (o Object) Text(field string) string {
	text, _ := o[field].(string)
	return text
}

// Texts returns a list of strings.
func (o Object) Texts(field string) (texts []string) {
	items, _ := o[field].([]any)
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

// Part returns a field that is an object, or nil.
func (o Object) Part(field string) Object {
	part, _ := o[field].(map[string]any)
	return part
}

// Objects returns a list of objects.
func (o Object) Objects(field string) (objects []Object) {
	items, _ := o[field].([]any)
	for _, item := range items {
		object, _ := item.(map[string]any)
		objects = append(objects, object)
	}
	return objects
}

func (o Object) clone() (copied Object) {
	text, err := json.Marshal(o)
	if err == nil {
		err = json.Unmarshal(text, &copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}

func (s *Server) find(kind Kind, field, value string) Object {
	for _, object := range s.objects[kind] {
		if object.Text(field) == value {
			return object
		}
	}
	return nil
}

// store adds an object, or replaces the whole of the one with its ID.
func (s *Server) store(kind Kind, object Object) string {
	if at := slices.IndexFunc(s.objects[kind], func(old Object) bool { return old["id"] == object["id"] }); at >= 0 {
		s.objects[kind][at] = object
	} else {
		s.lastID++
		object["id"] = cmp.Or(s.realAnswer("id"), fmt.Sprintf("%s%d", kind[:3], s.lastID))
		s.objects[kind] = append(s.objects[kind], object)
	}
	if kind == Groups {
		s.moveResources(object)
	}
	return object.Text("id")
}

// realAnswer returns a field that a real server has chosen for the object being created, or "".
func (s *Server) realAnswer(field string) string {
	if s.real == nil {
		return ""
	}
	return s.real.created.Text(field)
}

// moveResources makes a written group's resources its only ones. A resource's groups and a group's
// resources are one relation, which is stored with the resource. The group keeps only IDs that lead nowhere.
func (s *Server) moveResources(group Object) {
	id, listed := group.Text("id"), group.Objects("resources")
	for _, resource := range s.objects[Resources] {
		groups, _ := resource["groups"].([]any)
		groups = slices.DeleteFunc(groups, func(other any) bool { return other == id })
		if at := slices.IndexFunc(listed, func(member Object) bool { return member["id"] == resource["id"] }); at >= 0 {
			groups = append(groups, id)
			listed = slices.Delete(listed, at, at+1)
		}
		resource["groups"] = groups
	}
	maps.Copy(group, Object{"resources": listed}.clone())
}

func (s *Server) resourcesIn(group Object) []Object {
	members := group.Objects("resources")
	for _, resource := range s.objects[Resources] {
		if slices.Contains(resource.Texts("groups"), group.Text("id")) {
			members = append(members, Object{"id": resource["id"], "type": resource["type"]})
		}
	}
	return members
}

func (s *Server) drop(kind Kind, id string) {
	for other, objects := range s.objects {
		s.objects[other] = slices.DeleteFunc(objects, func(o Object) bool {
			return other == kind && o["id"] == id || parents[other] == kind && o["parent"] == id
		})
	}
}

// list gives null for none.
func (s *Server) list(kind Kind, parent, name string) (all []Object, _ *failure) {
	if kind == Groups && name != "" {
		if group := s.find(Groups, "name", name); group != nil {
			return []Object{s.show(kind, group)}, nil
		}
		return nil, fail(http.StatusNotFound, "group: %s not found", name)
	}
	for _, object := range s.objects[kind] {
		if object.Text("parent") == parent {
			all = append(all, s.show(kind, object))
		}
	}
	return all, nil
}

// show returns an object as the API spells it.
func (s *Server) show(kind Kind, stored Object) Object {
	object := stored.clone()
	delete(object, "parent")
	expand := func(in Object, field string, of Kind) {
		var objects []Object
		for _, id := range in.Texts(field) {
			if found := s.find(of, "id", id); found != nil {
				objects = append(objects, Object{"id": id, "name": found["name"]})
			}
		}
		in[field] = objects
	}
	switch kind {
	case Groups:
		expand(object, "peers", Peers)
		object["resources"] = s.resourcesIn(stored)
	case SetupKeys:
		object["key"], object["auto_groups"] = object.Text("key")[:5]+"****", object.Texts("auto_groups")
		delete(object, "expires_in")
	case Resources:
		expand(object, "groups", Groups)
	case Services:
		for _, one := range headerAuths(object) {
			one["value"] = ""
		}
		for method, field := range secretFields {
			if settings := object.Part("auth").Part(method); settings != nil {
				settings[field] = ""
			}
		}
		// The API describes this method, and the server drops it.
		delete(object.Part("auth"), "link_auth")
	case Policies:
		object["source_posture_checks"] = object.Texts("source_posture_checks")
		for _, rule := range object.Objects("rules") {
			expand(rule, "sources", Groups)
			expand(rule, "destinations", Groups)
		}
	}
	return object
}
