package filterspec

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// RequireHTTPS turns plain-text requests away.
type RequireHTTPS struct {
	// Status is a redirect, which drops the port, or 426.
	Status int
	// IfCertificate applies the rule only to hosts that have a Certificate.
	IfCertificate bool
	// TrimSlash drops a final slash from the redirect's path.
	TrimSlash bool
	// InOrder has it run where it is listed, and not before all else.
	InOrder bool
}

// PathChange builds a new path, keeping the client's escapes. Exactly one of
// Full, Prefix and Prepend is set, except that Prepend may follow Prefix.
type PathChange struct {
	// Full replaces the whole path. A query in it comes before the client's, and
	// a final "?" drops the client's.
	Full routing.Template
	// Prefix replaces the part of the path that the route matched.
	Prefix *string
	// Prepend goes in front, with one slash between.
	Prepend string
}

// Redirect answers with a Location: URL if that is set, or else the request's
// own URL with the given parts replaced.
type Redirect struct {
	Status int
	URL    routing.Template
	// Body is the text of a redirect to URL.
	Body string
	// KeepQuery adds the client's query to URL.
	KeepQuery bool
	// Absolute puts the scheme and host before a URL that is only a path.
	Absolute bool
	Scheme   string
	Host     string
	// Port defaults to Scheme's own if Scheme is set, or else to the listener's.
	Port int32
	Path *PathChange
}

// Rewrite changes what the backend is asked for.
type Rewrite struct {
	Host routing.Template
	// EndpointHost sends the endpoint's address as Host.
	EndpointHost bool
	Path         *PathChange
	// ForwardedPrefix is sent as X-Forwarded-Prefix.
	ForwardedPrefix routing.Template
	// ForwardStripped sends what Path.Prefix replaces in that header, unless the request has it.
	ForwardStripped bool
	// DropBareQuery leaves out a "?" that nothing follows.
	DropBareQuery bool
}

// FilterName implements [Filter].
func (*RequireHTTPS) FilterName() string { return "require-https" }

// FilterName implements [Filter].
func (*Redirect) FilterName() string { return "redirect" }

// FilterName implements [Filter].
func (*Rewrite) FilterName() string { return "rewrite" }

// RequireGRPC turns away requests that are not gRPC calls.
type RequireGRPC struct {
	// TLS turns away calls in plain text too.
	TLS bool
}

// FilterName implements [Filter].
func (*RequireGRPC) FilterName() string { return "require-grpc" }

// ApplyAfter is Apply for a request that earlier steps may have changed. What
// they did to the query, such as hiding a credential, stays done.
func (c *PathChange) ApplyAfter(v routing.Values, path, query string) (string, string, error) {
	v.RawQuery = query
	if len(c.Full) == 0 && c.Prefix == nil {
		v.RawPath = path
	}
	return c.Apply(&v)
}

// Apply returns the new raw path and query. It fails if the request's part in
// the path would make a dot segment, and so leave the folder that the change names.
func (c *PathChange) Apply(v *routing.Values) (path, query string, err error) {
	path, query = v.RawPath, v.RawQuery
	switch {
	case len(c.Full) > 0:
		var own string
		path, own, _ = strings.Cut(c.Full.ExpandURL(v), "?")
		if last := c.Full[len(c.Full)-1]; last.Variable == routing.Literal && strings.HasSuffix(last.Text, "?") {
			own, query = strings.TrimSuffix(own, "?"), ""
		}
		if own != "" && query != "" {
			own += "&"
		}
		query = own + query
	case c.Prefix != nil:
		_, rest := v.SplitMatched()
		path = routing.EscapeURL(*c.Prefix)
		if rest == "" || rest[0] == '/' {
			path = strings.TrimRight(path, "/")
		}
		path += rest
	}
	if c.Prepend != "" {
		switch base := routing.EscapeURL(c.Prepend); {
		case v.RawPath == "/":
			path = base
		case path == "" && !strings.HasSuffix(v.RawPath, "/"):
			path = strings.TrimRight(base, "/")
		default:
			path = strings.TrimRight(base, "/") + "/" + strings.TrimPrefix(path, "/")
		}
	}
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	if _, err := routing.DecodePath(path); err != nil {
		return "", "", err
	}
	return path, query, nil
}

// Termination answers in the backend's place: with the request itself, or a body, or a message, or nothing.
type Termination struct {
	Status                     int
	Message, Body, ContentType string
	// Trigger, when set, is a header or parameter without which the request passes.
	Trigger string
	Echo    bool
}

// FilterName implements [routing.Filter].
func (*Termination) FilterName() string { return "request-termination" }
