package generators

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

const childrenPackage = modulePath + "/pkg/children"

var (
	// An apply that creates needs both create and patch.
	verbsToKeep   = []string{"create", "delete", "get", "list", "patch", "watch"}
	verbsToRetain = []string{"create", "get", "list", "patch", "watch"}
	verbsToEdit   = []string{"patch"}
)

// childStruct is a struct of children that a function returns.
type childStruct struct {
	Type   types.Type
	Fields []childField
}

type childField struct {
	Name string
	Type types.Type
	Kind *apiKind
	// Form is the function of the children package that takes such a field.
	Form string
	// Policies are those of a children.With, and After the fields that its tag names.
	Policies, After []string
	// NamesPolicy is true if the field is waited for, waits or has a policy.
	NamesPolicy bool
}

// isOwned is false for shared objects and edits.
func (f childField) isOwned() bool { return f.Form == "One" || f.Form == "Many" }

func (b *childStruct) makes(kind *apiKind) bool {
	return b != nil && slices.ContainsFunc(b.Fields, func(f childField) bool { return f.Kind == kind && f.isOwned() })
}

func (b *childStruct) edits(kind *apiKind) bool {
	return b != nil && slices.ContainsFunc(b.Fields, func(f childField) bool { return f.Kind == kind && f.Form == "Edits" })
}

// readChildren reads a struct of children into the row, with the grants that it calls for.
func (r *rowReader) readChildren(t types.Type, pos token.Pos) {
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isStruct || !canBeNamed(t, fields) {
		r.fault(pos, "use an exported struct with a field for each kind of child, or struct{}", "%s cannot be a function's children", shortType(t))
		return
	}
	r.row.Children = &childStruct{Type: t}
	for i := range fields.NumFields() {
		if fields.Field(i).Exported() {
			r.readChild(fields.Field(i), reflect.StructTag(fields.Tag(i)), pos)
		}
	}
}

func (r *rowReader) readChild(field *types.Var, tag reflect.StructTag, pos token.Pos) {
	name := fmt.Sprintf("the field %s of %s", field.Name(), shortType(r.row.Children.Type))
	form, element, policy := childForm(field.Type())
	if form == "" {
		r.fault(pos, "make it a *K or a children.With[K, P] for a kind K, a slice of either, a []children.Shared[K] or a []children.Edit[K], or do not export it",
			"%s is not a child", name)
		return
	}
	child := childField{Name: field.Name(), Type: field.Type(), Kind: r.kindOf(element, pos), Form: form}
	if child.Kind == nil {
		return
	}
	child.Policies = r.readPolicies(policy, name, pos)
	child.After = r.readOrder(child, tag, name, pos)
	child.NamesPolicy = len(child.Policies)+len(child.After) > 0
	r.row.Children.Fields = append(r.row.Children.Fields, child)

	switch {
	case form == "Edits":
		r.row.grant(child.Kind, "", verbsToEdit)
		return
	case slices.Contains(child.Policies, "Retain"):
		r.row.grant(child.Kind, "", verbsToRetain)
	default:
		r.row.grant(child.Kind, "", verbsToKeep)
	}
	r.row.watch(child.Kind)
	if child.isOwned() {
		// A child is adopted, or deleted from another namespace, only after a fresh look for its parent.
		r.row.grant(r.row.Kind, "", verbsToFetch)
	}
}

// childForm returns an empty form for a type that is no child, and a nil policy for one that has none.
func childForm(t types.Type) (form string, kind, policy types.Type) {
	form = "One"
	if slice, ok := types.Unalias(t).(*types.Slice); ok {
		form, t = "Many", slice.Elem()
	}
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return form, t.Elem(), nil
	case *types.Named:
		switch name := namedIn(t, childrenPackage); {
		case name == "With":
			return form, t.TypeArgs().At(0), t.TypeArgs().At(1)
		case name == "Edit" && form == "Many":
			return "Edits", t.TypeArgs().At(0), nil
		case name == "Shared" && form == "Many":
			return "Shares", t.TypeArgs().At(0), nil
		}
	}
	return "", nil, nil
}

func (r *rowReader) readPolicies(policy types.Type, field string, pos token.Pos) []string {
	if policy == nil {
		return nil
	}
	policies := union(policiesIn(policy), nil)
	if len(policies) == 0 {
		r.fault(pos, "name children.CreateOnce, Retain, Recreate or Adopt, or an interface that embeds some of them", "cannot read the policy of %s", field)
	}
	for _, other := range []string{"CreateOnce", "Retain"} {
		if slices.Contains(policies, "Recreate") && slices.Contains(policies, other) {
			r.fault(pos, "keep one of the two", "%s has both children.Recreate and children.%s", field, other)
		}
	}
	return policies
}

func policiesIn(policy types.Type) (names []string) {
	if name := namedIn(policy, childrenPackage); name != "" {
		return []string{name}
	}
	if several, ok := policy.Underlying().(*types.Interface); ok {
		for embedded := range several.EmbeddedTypes() {
			names = append(names, policiesIn(embedded)...)
		}
	}
	return names
}

// readOrder reads the tag `after:"A,B"`. It may name only earlier fields, so no two can wait for each other.
func (r *rowReader) readOrder(child childField, tag reflect.StructTag, field string, pos token.Pos) (after []string) {
	names, ordered := tag.Lookup("after")
	if !ordered {
		if tag != "" && tag.Get("json") == "" {
			r.fault(pos, `write it like after:"Migration"`, "cannot read the tag of %s", field)
		}
		return nil
	}
	if !child.isOwned() {
		r.fault(pos, "remove the tag", "%s holds shared objects or edits, which cannot wait", field)
		return nil
	}
	earlier := r.row.Children.Fields
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		at := slices.IndexFunc(earlier, func(f childField) bool { return f.Name == name && f.isOwned() })
		if at < 0 {
			r.fault(pos, "name fields of children that are declared above it, with commas between", "%s cannot wait for %q", field, name)
			continue
		}
		earlier[at].NamesPolicy = true
		after = append(after, name)
	}
	return after
}

// checkChildren finds two rows that would prune each other's children.
func (r *tableReader) checkChildren(current *row) {
	if current.Children == nil {
		return
	}
	if maker := current.Suite.Name + "." + current.Kind.Name; len(maker) > 63 {
		r.fault(current.pos, "shorten the suite's name", "%q is too long for the label on the row's children", maker)
	}
	for _, other := range current.Suite.Rows[:slices.Index(current.Suite.Rows, current)] {
		for _, field := range current.Children.Fields {
			if other.Kind == current.Kind && current.Children.makes(field.Kind) && other.Children.makes(field.Kind) {
				r.fault(current.pos, "return them all from one function", "the row at %s also makes %s from %s", r.position(other.pos), field.Kind, current.Kind)
			}
		}
	}
}
