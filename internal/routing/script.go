package routing

import (
	"net/netip"
	"time"
)

// Script is nginx's rewrite phase for one location or server.
type Script struct {
	// Before run first, and may answer.
	Before     []Filter
	Statements []Statement
	// Blocks are the filters that edit the response: first those outside any [If], then each If's own.
	// Only the last block that was entered counts.
	Blocks [][]Filter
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
	Value Template
}

// Return answers the request. Text is the Location of a redirect, and otherwise the body.
type Return struct {
	// Status 444 closes the connection instead.
	Status int
	Text   Template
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
	Pattern *Expression
	// Target's own query comes before the request's, which DropQuery drops.
	Target    Template
	DropQuery bool
	Flag      RewriteFlag
	Status    int
	Relative  bool
}

// If runs its statements when a value is true: not empty and not "0". With Equals or Pattern it compares instead.
type If struct {
	Value   Template
	Equals  *Template
	Pattern *Expression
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
	Filters []Filter
}

// ExceptMethods runs its filters for all other methods.
type ExceptMethods struct {
	Methods []string
	Filters []Filter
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
	Pattern *Expression
	// Internal locations answer 404 unless an internal redirect leads to them.
	Internal bool
	// OwnBackend sends what no filter answers to the route's backend.
	OwnBackend bool
	Filters    []Filter
}

// ProxyPass answers by asking another backend than the route's.
type ProxyPass struct {
	// Backend's Address is empty if URL has variables, and each request then names its own.
	Backend Backend
	// URL's path, if it has one, is sent in place of the request's. With Replaces it stands only for that prefix.
	URL      Template
	Replaces string
	// KeepHost sends the Host that earlier filters have set, in place of the URL's.
	KeepHost bool
	Timeouts Timeouts
}

// AddressRule admits or refuses the clients in a range. The zero Range is every client.
type AddressRule struct {
	Range netip.Prefix
	Allow bool
}

// AddressRules follows the first rule that covers the client, and otherwise admits it.
type AddressRules struct{ Rules []AddressRule }

// HeaderTemplate is a header whose value comes from the request. An empty value is not sent.
type HeaderTemplate struct {
	Name  string
	Value Template
	// Append keeps the header's other values.
	Append bool
}

// ProxyHeaders sets headers of the request. Host sets the host.
type ProxyHeaders struct {
	// FromClient first takes back the headers that the proxy has added.
	FromClient bool
	// AsClient also changes what variables say of the client's headers.
	AsClient bool
	Headers  []HeaderTemplate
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
	Target Template
	// Status replaces the error's. OwnStatus takes the page's instead.
	Status    int
	OwnStatus bool
}

// Cache keeps the backend's answers, as nginx's proxy_cache does.
type Cache struct {
	// ID keeps this filter's entries apart from those of the namespace's other zones.
	ID  string
	Key Template
	// For is how long an answer is kept, by status. Status 0 is any. The answer's own headers come first.
	For     map[int]time.Duration
	Methods []string
	// A true value of Bypass skips the lookup, and one of NoStore the storing.
	Bypass, NoStore []Template
	// Ignore lists the answer's headers that have no say.
	Ignore []string
	// StaleOn are the statuses for which an expired answer is served instead.
	StaleOn []int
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
func (*ProxyPass) FilterName() string { return "proxy-pass" }

// FilterName implements [Filter].
func (*AddressRules) FilterName() string { return "address-rules" }

// FilterName implements [Filter].
func (*ProxyHeaders) FilterName() string { return "proxy-headers" }

// FilterName implements [Filter].
func (*InterceptErrors) FilterName() string { return "error-page" }

// FilterName implements [Filter].
func (*Cache) FilterName() string { return "cache" }
