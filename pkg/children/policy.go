package children

// With is a *K that is kept by the policy P, in a struct of children. A *K can be assigned to it.
// P is one of the four policies, or an interface that embeds several:
//
//	type credential interface {
//		children.CreateOnce
//		children.Retain
//	}
type With[K any, P policy] *K

type policy interface{ isPolicy() }

type (
	// CreateOnce makes the child if it is missing, and never changes it. It is for a generated password.
	CreateOnce interface{ policy }
	// Retain never deletes the child, not even with its parent. A later parent of the same name adopts it.
	Retain interface{ policy }
	// Recreate deletes the child and makes it again when a field that cannot change has to.
	Recreate interface{ policy }
	// Adopt takes over an object of the child's name that has no owner.
	Adopt interface{ policy }
)

// These are short for a child with one policy.
type (
	Once[K any]      = With[K, CreateOnce]
	Retained[K any]  = With[K, Retain]
	Recreated[K any] = With[K, Recreate]
	Adopted[K any]   = With[K, Adopt]
)

// Policy is what a field's type and tag say, as generated code passes it on.
type Policy struct {
	// Field is the name of the field.
	Field                               string
	CreateOnce, Retain, Recreate, Adopt bool
	// After names earlier fields. The field's children are written only while all of theirs are ready.
	After []string
}

// Pointers converts a slice of [With], for generated code.
func Pointers[K any, P ~*K](children []P) []*K {
	pointers := make([]*K, len(children))
	for i, child := range children {
		pointers[i] = child
	}
	return pointers
}
