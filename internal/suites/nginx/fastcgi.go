package nginx

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// usualParams are those of nginx's fastcgi_params.
var usualParams = map[string]string{
	"GATEWAY_INTERFACE": "CGI/1.1", "REDIRECT_STATUS": "200", "SERVER_SOFTWARE": "signalbox", "SERVER_PROTOCOL": "$server_protocol",
	"SERVER_NAME": "$server_name", "SERVER_ADDR": "$server_addr", "SERVER_PORT": "$server_port",
	"REMOTE_ADDR": "$remote_addr", "REMOTE_PORT": "$remote_port", "REMOTE_USER": "$remote_user",
	"REQUEST_METHOD": "$request_method", "REQUEST_SCHEME": "$scheme", "REQUEST_URI": "$request_uri", "HTTPS": "$https", "QUERY_STRING": "$query_string",
	"CONTENT_TYPE": "$content_type", "SCRIPT_NAME": "$fastcgi_script_name", "DOCUMENT_URI": "$uri", "DOCUMENT_ROOT": "$document_root",
}

func (t *translation) configureFastCGI(l *location) {
	if l.Backend.Protocol != "FCGI" {
		t.ignored("backend-protocol FCGI", "fastcgi-index", "fastcgi-params-configmap")
		return
	}
	filter := &filterspec.FastCGIParams{Params: map[string]routing.Template{}, ForDirectory: map[string]routing.Template{}}
	set := func(name, text string) {
		forFile, err := t.fastCGIParam(text, "")
		filter.Params[name] = forFile
		if err == nil && t.FastCGI.Index != "" {
			filter.ForDirectory[name], err = t.fastCGIParam(text, t.FastCGI.Index)
		}
		if err != nil {
			t.Close(report.Refusef(reason.InvalidAnnotation, annotation.Field("fastcgi-params-configmap"), "the parameter %q %v, so %s", parse.Clip(name), err, reason.RoutesClosed).Fix("correct the ConfigMap"))
		}
	}
	for name, text := range usualParams {
		set(name, text)
	}
	if t.FastCGI.Params.Name != "" {
		for name, text := range t.ownConfigMap("fastcgi-params-configmap", t.FastCGI.Params) {
			set(name, text)
		}
	}
	l.afterSnippets = append(l.afterSnippets, func() { l.Add(block.PhaseContent, filter) })
}

// fastCGIParam writes out the variables that only FastCGI has. index ends the script's name.
func (t *translation) fastCGIParam(text, index string) (routing.Template, error) {
	own := strings.NewReplacer("$fastcgi_script_name", "${uri}"+index, "$fastcgi_path_info", "", "$document_root", "/usr/local/nginx/html")
	return t.Variables.Text(own.Replace(text))
}
