package generators

import "slices"

// Every verb in a generated role comes from one of these uses.
var (
	verbsToWatch       = []string{"list", "watch"}
	verbsToFetch       = []string{"get"}
	verbsToWriteStatus = []string{"patch"}
	verbsOfAccess      = map[string][]string{
		"Record": {"create", "patch"},
		"Hold":   {"create", "get", "update"},
		"Review": {"create"},
	}
)

// grant names its kind, not its resource, since a later row may override the plural.
type grant struct {
	Kind        *apiKind
	Subresource string
	Verbs       []string
}

// Resource is the name that a role uses.
func (g grant) Resource() string {
	if g.Subresource == "" {
		return g.Kind.Plural
	}
	return g.Kind.Plural + "/" + g.Subresource
}

func (r *row) grant(kind *apiKind, subresource string, verbs []string) {
	at := slices.IndexFunc(r.grants, func(g grant) bool { return g.Kind == kind && g.Subresource == subresource })
	if at < 0 {
		at, r.grants = len(r.grants), append(r.grants, grant{Kind: kind, Subresource: subresource})
	}
	r.grants[at].Verbs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.grants[at].Verbs, verbs))))
}

// Grants lists what the row may do.
func (r *row) Grants() []grant { return r.grants }
