package generators

import (
	"go/token"
	"go/types"
	"slices"
)

// inputs is a struct that generated code fills for a function.
type inputs struct {
	Type types.Type
	// Constructor is the name of the generated function that fills it.
	Constructor string
	Fields      []inputField
}

// inputField has at most one of Kind, Nested and Memo set. With none, it is a setting.
type inputField struct {
	Name     string
	Type     types.Type
	Kind     *apiKind
	Optional bool
	// Children is true for a reader of what the row itself makes.
	Children bool
	Nested   *inputs
	Memo     bool
}

// readers lists the fields that read a kind, nested ones included.
func (in *inputs) readers() (fields []inputField) {
	if in == nil {
		return nil
	}
	for _, field := range in.Fields {
		if field.Kind != nil {
			fields = append(fields, field)
		}
		fields = append(fields, field.Nested.readers()...)
	}
	return fields
}

func (r *tableReader) inputsOf(t types.Type, pos token.Pos) *inputs {
	if at := slices.IndexFunc(r.table.Inputs, func(known *inputs) bool { return types.Identical(known.Type, t) }); at >= 0 {
		return r.table.Inputs[at]
	}
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isStruct || !canBeNamed(t, fields) {
		r.fault(pos, "take an exported struct of readers and settings, or struct{}", "%s cannot be a function's inputs", shortType(t))
		return nil
	}
	named, isNamed := types.Unalias(t).(*types.Named)
	in := &inputs{Type: t, Constructor: "noInputs"}
	if isNamed {
		taken := map[string]bool{}
		for _, known := range r.table.Inputs {
			taken[known.Constructor] = true
		}
		in.Constructor = unique(taken, "new"+camel(importName(named.Obj().Pkg()))+named.Obj().Name())
	}
	r.table.Inputs = append(r.table.Inputs, in)
	for field := range fields.Fields() {
		if !field.Exported() {
			r.fault(pos, "export it", "generated code cannot fill the field %s of %s", field.Name(), shortType(t))
			continue
		}
		in.Fields = append(in.Fields, r.inputField(field, pos))
	}
	return in
}

func (r *tableReader) inputField(field *types.Var, pos token.Pos) inputField {
	filled := inputField{Name: field.Name(), Type: field.Type()}
	switch name := namedIn(field.Type(), readPackage); {
	case name == "Reader" || name == "Optional" || name == "Children":
		reader, _ := types.Unalias(field.Type()).(*types.Named)
		filled.Kind, filled.Optional = r.kindOf(reader.TypeArgs().At(0), pos), name == "Optional"
		filled.Children = name == "Children"
	case name == "Memo":
		filled.Memo = true
	case holdsReaders(field.Type()):
		filled.Nested = r.inputsOf(field.Type(), pos)
	}
	return filled
}

func holdsReaders(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return false
	}
	for field := range fields.Fields() {
		if namedIn(field.Type(), readPackage) != "" || holdsReaders(field.Type()) {
			return true
		}
	}
	return false
}

// canBeNamed reports whether generated code can write a struct's type: it is exported, or it is struct{}.
func canBeNamed(t types.Type, fields *types.Struct) bool {
	if named, isNamed := types.Unalias(t).(*types.Named); isNamed {
		return named.Obj().Exported()
	}
	return fields.NumFields() == 0
}
