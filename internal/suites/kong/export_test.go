package kong

// The names of the annotations, for the test that each has a case.
var (
	RouteAnnotations   = routeAnnotations
	ServiceAnnotations = serviceAnnotations
)
