package generators

func mirrorShape() *shape {
	return &shape{
		options: []string{"OnlyReferenced", "Required", "Trim"},
		read: func(r *rowReader) {
			r.watchKind()
			if r.row.Flags["OnlyReferenced"] {
				r.row.Does = "Fetches only named ones."
			}
		},
	}
}

// watchKind has the row keep its kind in the store.
func (r *rowReader) watchKind() {
	r.row.stores = append(r.row.stores, r.row.Kind)
	r.row.watch(r.row.Kind)
	r.row.grant(r.row.Kind, "", verbsToWatch)
	if r.row.Flags["OnlyReferenced"] {
		r.row.grant(r.row.Kind, "", verbsToFetch)
	}
	r.takesObject(r.row.Functions["Trim"])
}

func routeShape() *shape {
	return &shape{
		reports:   true,
		arguments: 1,
		options:   []string{"Required", "Trim", "Class", "OnServed", "Status", "Merge"},
		read:      readRoute,
		check:     checkRoute,
	}
}

func readRoute(r *rowReader) {
	if translate := r.mainOfObject(); translate != nil {
		if namedIn(translate.Result(0), modulePath+"/pkg/derive") == "Result" {
			r.fault(translate.pos, "make the row a table.Derive", "%s returns children, which a Route row would never apply", translate)
		}
		r.row.Does = "Routes by `" + translate.String() + "`."
		r.readClassAndStatus(translate, "mirror")
		if served := r.row.Functions["OnServed"]; served != nil {
			r.takesOutcome(served, translate, "mirror")
			r.row.Does += " Once served, `" + served.String() + "`."
		}
	}
}

func checkRoute(r *tableReader, current *row) {
	checkStatusOption(r, current)
	// A data plane holds one translation of each object.
	for _, other := range r.table.Rows() {
		if other == current {
			return
		}
		if other.Shape == current.Shape && other.Kind == current.Kind && other.Suite != current.Suite && other.Identity() != current.Identity() {
			r.fault(current.pos, "make the two rows alike, or this one a Mirror row", "%s is routed differently at %s", current.Kind, r.position(other.pos))
		}
	}
}

func globalShape() *shape {
	return &shape{
		arguments: 1,
		kindless:  true,
		read: func(r *rowReader) {
			if f := r.function("Main", r.arguments[0]); f != nil {
				r.takesInputs(f)
				r.row.Does = "Serves `" + f.String() + "`, which belongs to no object."
			}
		},
	}
}

func fallbackShape() *shape {
	return &shape{
		arguments: 1,
		read: func(r *rowReader) {
			r.function("Main", r.arguments[0])
			r.row.watch(r.row.Kind)
			r.row.grant(r.row.Kind, "", verbsToWatch)
			r.row.Into = r.kindOf(r.typeArguments[1], r.row.pos)
		},
		check: checkFallback,
	}
}

func checkFallback(r *tableReader, current *row) {
	if current.Into == nil {
		return
	}
	current.Does = "Stands in where " + current.Into.Name + " `" + current.Into.APIVersion() + "` is not served."
	primary := current.Suite.rowStoring(current.Into)
	switch {
	case primary == nil:
		r.fault(current.pos, "add table.Mirror["+current.Into.String()+"]() to the suite", "the fallback converts to %s, which has no row in suite %q", current.Into, current.Suite.Name)
	case primary.Flags["OnlyReferenced"]:
		r.fault(current.pos, "remove one of the two", "a kind with table.OnlyReferenced cannot have a fallback")
	case primary.Functions["Status"] != nil || primary.Flags["Conditions"]:
		current.grant(current.Kind, "status", verbsToWriteStatus)
	}
	if primary != nil && primary.Children.edits(current.Into) {
		current.grant(current.Kind, "", verbsToEdit)
	}
}
