package plugin

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(requestTransformer, routing.PluginKind{Name: "request-transformer", Priority: 801})

var methodForm = regexp.MustCompile(`^[A-Z]+$`)

func requestTransformer(s *settings) routing.Filter {
	f := &filterspec.RequestTransformer{Method: s.text("http_method", "")}
	if f.Method != "" && (!methodForm.MatchString(f.Method) || f.Method == http.MethodConnect) {
		s.fault("http_method", "must be a method in capitals")
	}
	parse := func(s *settings, field string, _ int, e *filterspec.Edit) {
		var ok bool
		e.Template, ok = parseTemplate(e.Text)
		if !ok {
			s.fault(field, "has a template that reads something other than headers, query_params or uri_captures")
		}
	}
	always := func(e filterspec.Edit) filterspec.KongTemplate {
		if e.Template == nil {
			return filterspec.KongTemplate{{{Text: e.Text}}}
		}
		return e.Template
	}
	v := readVerbs(s)
	f.Headers = v.read("headers", parse)
	f.Query = v.read("querystring", parse)
	f.Body = v.read("body", parse)
	for _, e := range f.Headers.Replace {
		if strings.EqualFold(e.Name, "Host") {
			f.Host = always(e)
		}
	}
	if uri := (filterspec.Edit{FieldValue: filterspec.FieldValue{Text: v.replace.text("uri", "")}}); uri.Text != "" {
		parse(v.replace, "uri", 0, &uri)
		f.Path = always(uri)
	}
	return f
}
