package steps

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// RequestTransformer edits a request. Its body is edited if it is JSON or a form.
type RequestTransformer struct {
	Headers, Query, Body Edits
	// Method, Path and Host replace the request's, where they are set.
	Method     string
	Path, Host Template
}

// FilterName implements [routing.Filter].
func (*RequestTransformer) FilterName() string { return "request-transformer" }

func (*RequestTransformer) rewrites() {}

var pathEscaper = strings.NewReplacer("?", "%3F", "#", "%23")

var _ = define(func(spec *RequestTransformer, _ *Site) (Step, error) { return spec, nil })

// Run implements [Step].
func (p *RequestTransformer) Run(x *exchange.Exchange) *http.Response {
	original := &snapshot{&x.Values, x.Header.Clone(), parseForm(x.Out.Query)}
	if p.Path != nil {
		change := routing.PathChange{Full: routing.Text(pathEscaper.Replace(p.Path.expand(original, true)))}
		path, _, err := change.Apply(&x.Values)
		if err != nil {
			return answer.Error(x, http.StatusBadRequest)
		}
		x.Out.Path, x.FixedPath = path, true
	}
	if p.Method != "" {
		x.Out.Method = p.Method
		if refusal := p.copyFormToQuery(x); refusal != nil {
			return refusal
		}
	}
	p.Headers.apply(headerFields(x.Header), original)
	delete(x.Header, "Host")
	if p.Host != nil {
		if x.Out.Host, x.FixedHost = p.Host.expand(original, false), true; !httpguts.ValidHostHeader(x.Out.Host) {
			return answer.Error(x, http.StatusBadRequest)
		}
	}
	if !p.Body.empty() {
		body, refusal := requestFields(x)
		if refusal != nil {
			return refusal
		}
		if body == nil && requestMedia(x.Header) != "" && p.Body.mayMissIn(x.Out.Held) {
			return answer.Error(x, http.StatusBadRequest)
		}
		if body != nil && len(x.Out.Held)+len(p.Body.Add)+len(p.Body.Append) > 0 {
			p.Body.apply(body, original)
			x.SetRequestBody(body.encode())
		}
	}
	if !p.Query.empty() {
		query := parseForm(x.Out.Query)
		p.Query.apply(query, original)
		x.Out.Query = query.String()
	}
	return nil
}

// maxFormInQuery is more than servers take in a request line.
const maxFormInQuery = 256 << 10

// copyFormToQuery puts a form where a backend looks for it under a method that has no body.
func (p *RequestTransformer) copyFormToQuery(x *exchange.Exchange) *http.Response {
	if p.Method != http.MethodGet && p.Method != http.MethodHead && p.Method != http.MethodTrace || requestMedia(x.Header) != formMedia {
		return nil
	}
	body, refusal := requestFields(x)
	form, ok := body.(*formFields)
	if !ok {
		return refusal
	}
	for _, name := range p.Body.Remove {
		form.remove(name)
	}
	if len(form.text) > maxFormInQuery {
		return answer.Error(x, http.StatusRequestEntityTooLarge)
	}
	form.edit(func(pair string) string {
		// A body may hold bytes that a request line cannot.
		name, text, _ := strings.Cut(pair, "=")
		return escape(unescape(name)) + "=" + escape(unescape(text))
	})
	x.Out.Query = strings.Trim(x.Out.Query+"&"+form.text, "&")
	return nil
}
