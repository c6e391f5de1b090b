package routing

// NginxLocation is how ingress-nginx knows a rule.
type NginxLocation struct {
	// Path is as it was written. With Exact, it is what two rules can both claim.
	Path  string
	Exact bool
	// Untyped is true for ImplementationSpecific, which ingress-nginx reads as Prefix.
	Untyped bool
	// ToExact marks the redirect to an Exact rule's final slash, which comes before that to a Prefix's.
	ToExact bool
	// Regex makes every location of the host an expression.
	Regex bool
}

// NginxRegex compiles a path as ingress-nginx does on a host of expressions.
func NginxRegex(path string) (PathMatch, error) {
	return RegexPath(path, RegexOptions{IgnoreCase: true, Ungrouped: true, Backtracking: true})
}

// WrittenPath is the rule's path, as far as its user wrote one.
func (r *Route) WrittenPath() string {
	if r.Nginx != nil {
		return r.Nginx.Path
	}
	return r.Match.Path.Value
}
