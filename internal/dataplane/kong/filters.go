package kong

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// edits gathers a route's filters into the fields and plugins that do the same in Kong.
type edits struct {
	preparation
	request, response headerEdits
	addresses         *filterspec.AddressList
	bodyLimit         *int64
	// answers is true if no request reaches a backend.
	answers bool

	pathChanged            bool
	servicePath, uri, host string
}

func (e *edits) add(filter routing.Filter) {
	switch f := filter.(type) {
	case *filterspec.RequireHTTPS:
		if e.https == nil || e.https.IfCertificate && !f.IfCertificate {
			e.https = f
		}
	case *filterspec.RequireGRPC: // The route's protocols say so.
	case *filterspec.BufferRequest:
		e.route.RequestBuffering = new(true)
	case *filterspec.BodyLimit:
		if e.bodyLimit == nil || f.Bytes < *e.bodyLimit {
			e.bodyLimit = &f.Bytes
		}
	case *filterspec.AddressList:
		e.addAddresses(f)
	case *filterspec.Rewrite:
		e.addRewrite(f)
	case *filterspec.Redirect:
		e.addRedirect(f)
	case *filterspec.RequestHeaders:
		e.addRequestHeaders(&f.HeaderChanges)
	case *filterspec.ResponseHeaders:
		// Browsers ignore Strict-Transport-Security over plain HTTP.
		harmless := len(f.Remove)+len(f.Add) == 0 && len(f.Set) == 1 && f.Set[0].Name == "Strict-Transport-Security"
		if f.OnlyHTTPS && !harmless {
			e.refuse("response headers for HTTPS alone")
		}
		e.response.before(&f.HeaderChanges)
	case *filterspec.SwapHeader:
		e.addSwap(f)
	default:
		e.refuse("the filter %s", filter.FilterName())
	}
}

func (e *edits) addAddresses(list *filterspec.AddressList) {
	if e.addresses == nil {
		e.addresses = &filterspec.AddressList{}
	}
	if len(e.addresses.Allow) > 0 && len(list.Allow) > 0 {
		e.refuse("two lists of allowed addresses")
	}
	e.addresses.Allow, e.addresses.Deny = append(e.addresses.Allow, list.Allow...), append(e.addresses.Deny, list.Deny...)
}

// literal returns a template's text, if it takes nothing from the request.
func literal(template routing.Template) (text string, ok bool) {
	for _, part := range template {
		if part.Variable != routing.Literal {
			return "", false
		}
		text += part.Text
	}
	return text, true
}

// runsAsLua is true of text that request-transformer would not send as it is.
func runsAsLua(text string) bool {
	return strings.Contains(text, "$(") || strings.ContainsAny(text, "\r\n")
}

func (e *edits) addRewrite(rewrite *filterspec.Rewrite) {
	if rewrite.EndpointHost || len(rewrite.Host) > 0 {
		var fixed bool
		e.host, fixed = literal(rewrite.Host)
		if !fixed {
			e.refuse("a Host that is built from the request")
		}
		e.route.PreserveHost = new(false)
	}
	if prefix, fixed := literal(rewrite.ForwardedPrefix); !fixed || prefix != "" {
		e.refuse("an X-Forwarded-Prefix of the route's choosing")
	}
	change := rewrite.Path
	if change == nil {
		return
	}
	if e.pathChanged {
		e.refuse("two changes of the path")
	}
	e.pathChanged, e.servicePath = true, routing.EscapeURL(change.Prepend)
	switch {
	case len(change.Full) > 0:
		e.uri = e.uriTemplate(change.Full)
	case change.Prefix != nil:
		e.route.StripPath = new(true)
		if prefix := strings.Trim(routing.EscapeURL(*change.Prefix), "/"); prefix != "" {
			e.servicePath = strings.TrimRight(e.servicePath, "/") + "/" + prefix
		}
	}
}

func (e *edits) uriTemplate(path routing.Template) (uri string) {
	for _, part := range path {
		group, err := strconv.Atoi(part.Text)
		switch {
		case part.Variable == routing.VarCapture && err == nil:
			uri += fmt.Sprintf("$(uri_captures[%d])", group)
		case part.Variable == routing.Literal && !strings.Contains(part.Text, "?"):
			// Escaped, a bracket cannot start Lua with a dollar before it, in this part or the last.
			uri += strings.ReplaceAll(routing.EscapeURL(part.Text), "(", "%28")
		default:
			e.refuse("a new path with a query, or with more of the request than numbered captures")
		}
	}
	if !strings.HasPrefix(uri, "/") {
		e.refuse("a new path that does not start with /")
	}
	return uri
}

func (e *edits) addRedirect(redirect *filterspec.Redirect) {
	location, fixed := literal(redirect.URL)
	if !fixed || location == "" || redirect.KeepQuery || e.answers {
		e.refuse("a redirect that is built from the request")
		return
	}
	e.answers = true
	e.steps = append(e.steps, step{"request-termination", map[string]int{"status_code": redirect.Status}, "redirect"})
	e.response.after(&filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "Location", Value: routing.EscapeURL(location)}}})
}

func (e *edits) addRequestHeaders(changes *filterspec.HeaderChanges) {
	for _, header := range slices.Concat(changes.Set, changes.Add) {
		if runsAsLua(header.Value) {
			e.refuse("a value of the header %s that holds $(", header.Name)
		}
	}
	e.request.after(changes)
}

var plainWord = regexp.MustCompile(`^[\w.-]+$`)

func (e *edits) addSwap(swap *filterspec.SwapHeader) {
	if !plainWord.MatchString(swap.Name) || !plainWord.MatchString(swap.From) || !plainWord.MatchString(swap.To) {
		e.refuse("this swap of the header %s", swap.Name)
	}
	value := fmt.Sprintf("headers[%q]", strings.ToLower(swap.Name))
	e.request.swaps = append(e.request.swaps, fmt.Sprintf("%s:$(%s == %q and %q or %[2]s)", swap.Name, value, swap.From, swap.To))
}

func (e *edits) finish() {
	if list := e.addresses; list != nil && len(list.Allow)+len(list.Deny) > 0 {
		e.steps = append(e.steps, step{"ip-restriction", struct {
			Allow []netip.Prefix `json:"allow,omitempty"`
			Deny  []netip.Prefix `json:"deny,omitempty"`
		}{list.Allow, list.Deny}, "address list"})
	}
	if e.bodyLimit != nil {
		e.steps = append(e.steps, step{"request-size-limiting", map[string]any{"allowed_payload_size": *e.bodyLimit, "size_unit": "bytes"}, "body limit"})
	}
	request := e.request.config()
	request.Replace.URI = e.uri
	if !request.isEmpty() {
		e.steps = append(e.steps, step{"request-transformer", request, "change to the request"})
	}
	if response := e.response.config(); !response.isEmpty() {
		e.steps = append(e.steps, step{"response-transformer", response, "change to the response"})
	}
}

// oneLabelGuard answers 404 where Kong's wildcard covers more labels than the route's.
func oneLabelGuard(host string) step {
	code := fmt.Sprintf(`if select(2, kong.request.get_host():gsub("%%.$", ""):gsub("%%.", "")) > %d then return kong.response.exit(%d, {message = %q}) end`,
		strings.Count(host, "."), http.StatusNotFound, noRoute)
	return step{"pre-function", map[string][]string{"access": {code}}, "wildcard host"}
}

// headerEdits is several HeaderChanges as one.
type headerEdits struct {
	filterspec.HeaderChanges
	swaps []string
}

// after applies changes that follow the ones so far.
func (h *headerEdits) after(changes *filterspec.HeaderChanges) {
	forget := func(name string) {
		named := func(header filterspec.Header) bool { return header.Name == name }
		h.Set, h.Add = slices.DeleteFunc(h.Set, named), slices.DeleteFunc(h.Add, named)
	}
	for _, name := range changes.Remove {
		forget(name)
		h.Remove = append(h.Remove, name)
	}
	for _, header := range changes.Set {
		forget(header.Name)
		h.Set = append(h.Set, header)
	}
	h.Add = append(h.Add, changes.Add...)
}

// before is for a response, which filters see in reverse.
func (h *headerEdits) before(changes *filterspec.HeaderChanges) {
	later := h.HeaderChanges
	h.HeaderChanges = filterspec.HeaderChanges{}
	h.after(changes)
	h.after(&later)
}

type transformer struct {
	Remove  transformation `json:"remove,omitzero"`
	Replace transformation `json:"replace,omitzero"`
	Add     transformation `json:"add,omitzero"`
	Append  transformation `json:"append,omitzero"`
}

type transformation struct {
	Headers []string `json:"headers,omitempty"`
	URI     string   `json:"uri,omitempty"`
}

func (t *transformer) isEmpty() bool {
	return len(t.Remove.Headers)+len(t.Replace.Headers)+len(t.Append.Headers) == 0 && t.Replace.URI == ""
}

// config sets a header by both replacing and adding it, since each does only half.
func (h *headerEdits) config() *transformer {
	t := &transformer{Remove: transformation{Headers: h.Remove}, Replace: transformation{Headers: h.swaps}}
	for _, header := range h.Set {
		t.Replace.Headers = append(t.Replace.Headers, header.Name+":"+header.Value)
		t.Add.Headers = append(t.Add.Headers, header.Name+":"+header.Value)
	}
	for _, header := range h.Add {
		t.Append.Headers = append(t.Append.Headers, header.Name+":"+header.Value)
	}
	return t
}
