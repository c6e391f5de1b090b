package routing

// Variable is a value taken from the request.
type Variable uint8

// The variables. Those marked "named" take [TemplatePart.Text] as their argument.
const (
	Literal          Variable = iota // Text itself
	VarScheme                        // http or https, as the client sees it
	VarHost                          // the host, without a port
	VarMethod                        // the request's method
	VarPath                          // the judged path
	VarRequestURI                    // the path and query, as the client sent them
	VarEscapedURI                    // VarRequestURI, escaped for use in a query
	VarQuery                         // the raw query
	VarQueryMark                     // "?" if there is a query
	VarClientAddress                 // the client's IP address
	VarServerPort                    // the port, as the client sees it
	VarRequestID                     // X-Request-ID
	VarConsumer                      // the authenticated consumer's ID
	VarHeader                        // named: a header, Host included
	VarCookie                        // named: a cookie
	VarQueryParam                    // named: a query parameter, still escaped
	VarCapture                       // named: a path capture by number or name, with the client's escapes
)

// TemplatePart is literal text or one variable.
type TemplatePart struct {
	Variable Variable
	Text     string
}

// Template is text with values from the request.
type Template []TemplatePart

// Text is a Template without variables.
func Text(text string) Template { return Template{{Text: text}} }
