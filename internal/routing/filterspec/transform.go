package filterspec

// Edits are the transformers' five verbs on one sort of fields.
type Edits struct {
	Remove                       []string
	Rename, Replace, Add, Append []Edit
}

// Edit gives a field a value, or in a renaming a new name.
type Edit struct {
	Name string
	FieldValue
	// Template is nil for plain text.
	Template KongTemplate
}

// FieldValue is text, with the type that it has in a JSON body.
type FieldValue struct {
	Text, JSONType string
	// InList puts the value in a JSON list even if it is the name's first.
	InList bool
}

// GRPCWeb lets browsers call a gRPC backend.
type GRPCWeb struct {
	AllowOrigin string
	// StripPath applies the route's strip-path, which a gRPC backend otherwise never gets.
	StripPath bool
}

// FilterName implements [routing.Filter].
func (*GRPCWeb) FilterName() string { return "grpc-web" }

// RequestTransformer edits a request. Its body is edited if it is JSON or a form.
type RequestTransformer struct {
	Headers, Query, Body Edits
	// Method, Path and Host replace the request's, where they are set.
	Method     string
	Path, Host KongTemplate
}

// FilterName implements [routing.Filter].
func (*RequestTransformer) FilterName() string { return "request-transformer" }

// ResponseTransformer edits a response's headers, and the top level of a JSON body.
type ResponseTransformer struct{ Headers, JSON Edits }

// FilterName implements [routing.Filter].
func (*ResponseTransformer) FilterName() string { return "response-transformer" }

// KongTemplate is text with values from the request as it was before any edit. Each element is a list of alternatives, of which the first that is not empty counts.
type KongTemplate [][]KongTerm

// KongTerm is literal text, or the name of a value in its source.
type KongTerm struct {
	Source TermSource
	Text   string
}

// TermSource is where a Term's value comes from.
type TermSource uint8

// The sources.
const (
	FromLiteral TermSource = iota
	FromHeader
	FromQuery
	FromCapture
)
