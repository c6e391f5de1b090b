package nginx

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type fastCGISettings struct {
	index  string
	params types.NamespacedName
}

var _ = register(section{Title: "FastCGI", order: 900, configure: configureFastCGI, Annotations: []Annotation{
	{Name: "fastcgi-index", parse: into(token, func(s *settings) *string { return &s.fastCGI.index }),
		Meaning: "Ends `$fastcgi_script_name` when the path ends in a slash."},
	{Name: "fastcgi-params-configmap", parse: within(objectName, func(s *settings) *types.NamespacedName { return &s.fastCGI.params }),
		Meaning: "A ConfigMap of parameters beside nginx's usual ones, such as `SCRIPT_FILENAME`."},
}})

// usualParams are those of nginx's fastcgi_params.
var usualParams = map[string]string{
	"GATEWAY_INTERFACE": "CGI/1.1", "REDIRECT_STATUS": "200", "SERVER_SOFTWARE": "signalbox", "SERVER_PROTOCOL": "$server_protocol",
	"SERVER_NAME": "$server_name", "SERVER_ADDR": "$server_addr", "SERVER_PORT": "$server_port",
	"REMOTE_ADDR": "$remote_addr", "REMOTE_PORT": "$remote_port", "REMOTE_USER": "$remote_user",
	"REQUEST_METHOD": "$request_method", "REQUEST_SCHEME": "$scheme", "REQUEST_URI": "$request_uri", "HTTPS": "$https", "QUERY_STRING": "$query_string",
	"CONTENT_TYPE": "$content_type", "SCRIPT_NAME": "$fastcgi_script_name", "DOCUMENT_URI": "$uri", "DOCUMENT_ROOT": "$document_root",
}

func configureFastCGI(t *translation, l *location) {
	if l.backend.protocol != "FCGI" {
		t.ignored("backend-protocol FCGI", "fastcgi-index", "fastcgi-params-configmap")
		return
	}
	filter := &filterspec.FastCGIParams{Params: map[string]routing.Template{}, ForDirectory: map[string]routing.Template{}}
	set := func(name, text string) {
		for index, params := range map[string]map[string]routing.Template{t.fastCGI.index: filter.ForDirectory, "": filter.Params} {
			value, err := t.text(strings.NewReplacer("$fastcgi_script_name", "${uri}"+index, "$fastcgi_path_info", "", "$document_root", "/usr/local/nginx/html").Replace(text))
			if params[name] = value; err != nil {
				t.Close(report.Refusef(ReasonInvalidAnnotation, field("fastcgi-params-configmap"), "the parameter %q %v, so %s", clip(name), err, routesClosed).Fix("correct the ConfigMap"))
				return
			}
		}
	}
	for name, text := range usualParams {
		set(name, text)
	}
	if t.fastCGI.params.Name != "" {
		for name, text := range t.configMap("fastcgi-params-configmap", t.fastCGI.params, false) {
			set(name, text)
		}
	}
	l.afterSnippets = append(l.afterSnippets, func() { l.add(phaseContent, filter) })
}
