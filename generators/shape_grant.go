package generators

import (
	"go/ast"
	"go/types"
	"regexp"
	"strings"
)

var (
	verbPattern        = regexp.MustCompile(`^[a-z][a-z0-9:-]*$`)
	subresourcePattern = regexp.MustCompile(`^[a-z][a-z0-9]*$`)
)

func grantShape() *shape {
	return &shape{arguments: 2, texts: []string{"Subresource"}, onlyGrants: true, read: readGrant}
}

func readGrant(r *rowReader) {
	subresource := strings.Join(r.row.Texts["Subresource"], "")
	if r.row.Texts["Subresource"] != nil && !subresourcePattern.MatchString(subresource) {
		r.fault(r.row.pos, `write it like "exec" or "scale"`, "%q cannot name a subresource", subresource)
	}
	r.row.grant(r.row.Kind, subresource, r.readAccess(r.arguments[0]))
	r.row.holdsLease = r.tableName(r.arguments[0]) == "Hold"

	reason, ok := r.text(r.arguments[1])
	r.row.Does = strings.Join(strings.Fields(reason), " ")
	if ok && r.row.Does == "" {
		r.fault(r.arguments[1].Pos(), "say why the suite needs it", "the grant on %s has no reason", r.row.Kind)
	}
}

func (r *rowReader) readAccess(expr ast.Expr) (verbs []string) {
	if known := verbsOfAccess[r.tableName(expr)]; known != nil {
		return known
	}
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok || r.tableName(call.Fun) != "Verbs" {
		r.fault(expr.Pos(), "write table.Record, table.Hold, table.Review or table.Verbs(...)", "cannot read the access %s", types.ExprString(expr))
		return nil
	}
	for _, argument := range call.Args {
		verb, ok := r.text(argument)
		if ok && !verbPattern.MatchString(verb) {
			r.fault(argument.Pos(), `write each verb apart and in lower case, like "get", "bind"`, "%q is not one verb", verb)
		}
		verbs = append(verbs, verb)
	}
	return verbs
}
