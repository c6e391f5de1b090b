package filterspec

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Header is a name in canonical form and a value.
type Header struct{ Name, Value string }

// HeaderChanges are applied as remove, set, add.
type HeaderChanges struct {
	Remove []string
	Set    []Header
	Add    []Header
}

// RequestHeaders edits the request's headers, after the forwarded ones are set.
type RequestHeaders struct{ HeaderChanges }

// ResponseHeaders edits the response's headers.
type ResponseHeaders struct {
	HeaderChanges
	// OnlyHTTPS is for connections whose TLS ends here.
	OnlyHTTPS bool
}

// SwapHeader replaces a request header's value only if it is From.
type SwapHeader struct{ Name, From, To string }

// FilterName implements [Filter].
func (*RequestHeaders) FilterName() string { return "request-headers" }

// FilterName implements [Filter].
func (*ResponseHeaders) FilterName() string { return "response-headers" }

// FilterName implements [Filter].
func (*SwapHeader) FilterName() string { return "swap-header" }

// HeaderTemplate is a header whose value comes from the request. An empty value is not sent.
type HeaderTemplate struct {
	Name  string
	Value routing.Template
	// Append keeps the header's other values.
	Append bool
}

// ProxyHeaders sets headers of the request. Host sets the host.
type ProxyHeaders struct {
	// FromClient first takes back the headers that the proxy has added.
	FromClient bool
	// AsClient also changes what variables say of the client's headers.
	AsClient bool
	// KeepForwarded leaves the backend the forwarded headers that the proxy has set.
	KeepForwarded bool
	Headers       []HeaderTemplate
}

// FilterName implements [Filter].
func (*ProxyHeaders) FilterName() string { return "proxy-headers" }

// CorrelationID gives each request an ID in a header, unless it has one.
type CorrelationID struct {
	Header string
	Form   IDForm
	// Echo puts the ID on the response too.
	Echo bool
}

// IDForm is how an ID is made.
type IDForm uint8

// The forms.
const (
	UUIDAndCounter IDForm = iota
	UUID
	Tracker
)

// FilterName implements [routing.Filter].
func (*CorrelationID) FilterName() string { return "correlation-id" }
