package filterspec

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Script is nginx's rewrite phase for one location or server.
type Script struct {
	// Before run first, and may answer.
	Before     []routing.Filter
	Statements []Statement
	// Blocks are the filters that edit the response: first those outside any [If], then each If's own.
	// Only the last block that was entered counts.
	Blocks [][]routing.Filter
	// OfServer scripts run before a location is chosen, and their Blocks edit only their own answers.
	OfServer bool
}

// Statement is one of [Set], [Return], [RewritePath], [If] and [Break].
type Statement interface{ isStatement() }

// QueryVariable is the name by which [Set] changes the query.
const QueryVariable = "args"

// Set gives a variable a value.
type Set struct {
	Name  string
	Value routing.Template
}

// Return answers the request. Text is the Location of a redirect, and otherwise the body.
type Return struct {
	// Status 444 closes the connection instead.
	Status int
	Text   routing.Template
	// ContentType is for a body, unless the path's extension names a type.
	ContentType string
	// Relative leaves a Location that is only a path as it is.
	Relative bool
}

// RewriteFlag says what follows a rewrite that matched.
type RewriteFlag uint8

const (
	// RewriteOn goes on with the script, and then chooses a location anew.
	RewriteOn RewriteFlag = iota
	// RewriteLast ends the script, and chooses a location anew.
	RewriteLast
	// RewriteBreak ends the script, and stays in the location.
	RewriteBreak
)

// RewritePath replaces the path if it matches. With a Status it redirects instead.
type RewritePath struct {
	// Pattern is nil for the route's RewritePattern, so that many routes can share one script.
	Pattern *routing.Expression
	// Target's own query comes before the request's, which DropQuery drops.
	Target    routing.Template
	DropQuery bool
	Flag      RewriteFlag
	Status    int
	Relative  bool
}

// If runs its statements when a value is true: not empty and not "0". With Equals or Pattern it compares instead.
type If struct {
	Value   routing.Template
	Equals  *routing.Template
	Pattern *routing.Expression
	Negate  bool
	// Block is an index of [Script.Blocks]. Zero is for an If with no filters of its own.
	Block      int
	Statements []Statement
}

// Break ends the script, and stays in the location.
type Break struct{}

func (*Set) isStatement()         {}
func (*Return) isStatement()      {}
func (*RewritePath) isStatement() {}
func (*If) isStatement()          {}
func (*Break) isStatement()       {}

// Rematch chooses a route anew if a script has changed the path.
type Rematch struct{}

// InBlocks runs its filters only if the script's last block is one of these.
type InBlocks struct {
	Blocks  []int
	Filters []routing.Filter
}

// ExceptMethods runs its filters for all other methods.
type ExceptMethods struct {
	Methods []string
	Filters []routing.Filter
}

// Locations hands a request to the block that nginx would choose in place of the route's own.
type Locations struct {
	// Nested blocks are inside the route's location. Others stand beside it.
	Nested bool
	Blocks []Location
}

// LocationKind is a location's modifier.
type LocationKind uint8

// The modifiers: none, ^~, =, ~ or ~*, and @.
const (
	PrefixLocation LocationKind = iota
	FinalPrefixLocation
	ExactLocation
	RegexLocation
	NamedLocation
	// SlashLocation stands for nginx's redirect from a path to the location that adds a slash to it.
	SlashLocation
)

// Location is a block of a snippet. If no filter answers, the answer is 404.
type Location struct {
	Kind    LocationKind
	Path    string
	Pattern *routing.Expression
	// Internal locations answer 404 unless an internal redirect leads to them.
	Internal bool
	// OwnBackend sends what no filter answers to the route's backend.
	OwnBackend bool
	Filters    []routing.Filter
}

// InterceptErrors turns an answer with one of some statuses into a redirect, internal unless Target is a URL.
type InterceptErrors struct {
	Pages []ErrorPage
	// FromBackend includes the backend's answers, beside the proxy's own.
	FromBackend bool
}

// ErrorPage is one error_page directive.
type ErrorPage struct {
	Statuses []int
	// Target is a path, a URL or @name.
	Target routing.Template
	// Status replaces the error's. OwnStatus takes the page's instead.
	Status    int
	OwnStatus bool
}

// FilterName implements [Filter].
func (*Script) FilterName() string { return "script" }

// FilterName implements [Filter].
func (*Rematch) FilterName() string { return "rematch" }

// FilterName implements [Filter].
func (*InBlocks) FilterName() string { return "if" }

// FilterName implements [Filter].
func (*ExceptMethods) FilterName() string { return "limit-except" }

// FilterName implements [Filter].
func (*Locations) FilterName() string { return "locations" }

// FilterName implements [Filter].
func (*InterceptErrors) FilterName() string { return "error-page" }
