package nginx

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var variablePattern = regexp.MustCompile(`\$(?:([1-9])|\{(\w+)\}|([A-Za-z_]\w*))`)

var plainVariables = map[string]routing.Variable{
	"scheme": routing.VarScheme, "pass_access_scheme": routing.VarScheme, "https": routing.VarHTTPS,
	"host": routing.VarHost, "server_name": routing.VarHost, "best_http_host": routing.VarForwardedHost,
	"request_method": routing.VarMethod, "request": routing.VarRequestLine, "server_protocol": routing.VarProtocol,
	"uri": routing.VarPath, "document_uri": routing.VarPath, "fastcgi_script_name": routing.VarPath,
	"request_uri": routing.VarRequestURI, "escaped_request_uri": routing.VarEscapedURI,
	"args": routing.VarQuery, "query_string": routing.VarQuery, "is_args": routing.VarQueryMark,
	"remote_addr": routing.VarClientAddress, "binary_remote_addr": routing.VarClientAddress, "the_real_ip": routing.VarClientAddress,
	"realip_remote_addr": routing.VarPeerAddress, "proxy_protocol_addr": routing.VarProxyProtocolAddress, "remote_port": routing.VarClientPort,
	"proxy_add_x_forwarded_for": routing.VarAddForwardedFor, "full_x_forwarded_for": routing.VarFullForwardedFor, "remote_user": routing.VarRemoteUser,
	"server_addr": routing.VarServerAddress, "hostname": routing.VarHostname,
	"server_port": routing.VarListenerPort, "pass_server_port": routing.VarListenerPort, "pass_port": routing.VarServerPort,
	"req_id": routing.VarRequestID, "request_id": routing.VarRequestID, "connection_upgrade": routing.VarUpgrade,
	"ssl_protocol": routing.VarTLSVersion, "ssl_cipher": routing.VarTLSCipher, "ssl_server_name": routing.VarSNI,
	"ssl_client_verify": routing.VarClientVerify, "ssl_client_s_dn": routing.VarClientSubject, "ssl_client_i_dn": routing.VarClientIssuer,
	"ssl_client_escaped_cert": routing.VarClientCertificate, "ssl_client_serial": routing.VarClientSerial, "ssl_client_fingerprint": routing.VarClientFingerprint,
	"time_local": routing.VarTimeLocal, "time_iso8601": routing.VarTimeISO, "msec": routing.VarTimeUnix, "request_time": routing.VarDuration,
	"status": routing.VarStatus, "body_bytes_sent": routing.VarBytesSent, "bytes_sent": routing.VarBytesSent, "upstream_response_length": routing.VarBytesSent,
	"request_length": routing.VarBytesReceived, "upstream_addr": routing.VarUpstreamAddress, "upstream_status": routing.VarUpstreamStatus,
	"upstream_response_time": routing.VarUpstreamTime, "upstream_header_time": routing.VarUpstreamTime, "upstream_cache_status": routing.VarCacheStatus,
	"namespace": routing.VarNamespace, "ingress_name": routing.VarObjectName, "service_name": routing.VarServiceName, "service_port": routing.VarServicePort,
	"proxy_upstream_name": routing.VarUpstreamName, "proxy_host": routing.VarUpstreamName, "proxy_alternative_upstream_name": routing.VarCanaryName,
	"location_path": routing.VarLocationPath,
}

// families are the variables that end in a name, longest prefix first.
var families = []struct {
	prefix   string
	variable routing.Variable
	header   bool
}{
	{"upstream_cookie_", routing.VarUpstreamCookie, false}, {"upstream_http_", routing.VarUpstreamHeader, true}, {"sent_http_", routing.VarSentHeader, true},
	{"cookie_", routing.VarCookie, false}, {"http_", routing.VarHeader, true}, {"arg_", routing.VarQueryParam, false},
}

// changeable are nginx's and ingress-nginx's own variables that set may name.
var changeable = []string{
	"args", "namespace", "ingress_name", "service_name", "service_port", "location_path", "proxy_upstream_name", "proxy_host",
	"best_http_host", "pass_access_scheme", "pass_port", "pass_server_port", "proxy_alternative_upstream_name",
}

var namedGroup = regexp.MustCompile(`\(\?P?<(\w+)>`)

// declareAll makes known the variables that the directives set or capture.
func (s *settings) declareAll(all ...[]conf.Directive) {
	own := map[string]bool{}
	declare := func(name string, standard routing.Template, varies bool) {
		if s.declared == nil {
			s.declared = map[string]*routing.CustomVariable{}
		}
		if _, builtIn := plainVariables[name]; s.declared[name] == nil && (!builtIn || slices.Contains(changeable, name)) {
			if part, err := s.variable(name); err == nil {
				standard = routing.Template{part}
			}
			s.declared[name], own[name] = &routing.CustomVariable{Name: name, Default: standard, Fixed: standard == nil}, true
		}
		// One that the ConfigMap declares is shared, so a change makes a copy.
		if known := s.declared[name]; known != nil && known.Fixed && varies {
			if !own[name] {
				s.declared[name], own[name] = new(*known), true
			}
			s.declared[name].Fixed = false
		}
	}
	for _, directives := range all {
		conf.Walk(directives, func(d *conf.Directive) {
			if (d.Name == "set" || d.Name == "auth_request_set") && len(d.Args) == 2 {
				declare(strings.ToLower(strings.TrimPrefix(d.Args[0], "$")), nil, strings.Contains(d.Args[1], "$"))
			}
			for _, match := range namedGroup.FindAllStringSubmatch(d.Name+" "+strings.Join(d.Args, " "), -1) {
				declare(strings.ToLower(match[1]), routing.Template{{Variable: routing.VarCapture, Text: match[1]}}, true)
			}
		})
	}
}

// text is a directive's argument, which may be empty or have several lines.
func (s *settings) text(arg string) (parts routing.Template, err error) {
	done := 0
	for _, at := range variablePattern.FindAllStringIndex(arg, -1) {
		part, err := s.variable(strings.Trim(arg[at[0]:at[1]], "${}"))
		if err != nil {
			return nil, err
		}
		if at[0] > done {
			parts = append(parts, routing.TemplatePart{Text: arg[done:at[0]]})
		}
		parts, done = append(parts, part), at[1]
	}
	if done < len(arg) {
		parts = append(parts, routing.TemplatePart{Text: arg[done:]})
	}
	return parts, nil
}

// template parses one line of text with nginx variables.
func template(s *settings, text string) (routing.Template, error) {
	if _, err := line(text); err != nil || text == "" {
		return nil, errors.New("is not one line of text")
	}
	return s.text(text)
}

// keyTemplate is a template that is only ever hashed, so the whole credential can stand for $remote_user.
func keyTemplate(s *settings, text string) (routing.Template, error) {
	return template(s, strings.NewReplacer("$remote_user", "${http_authorization}", "${remote_user}", "${http_authorization}").Replace(text))
}

func (s *settings) variable(written string) (routing.TemplatePart, error) {
	name := strings.ToLower(written)
	if custom := s.declared[name]; custom != nil && name != filterspec.QueryVariable {
		return routing.TemplatePart{Variable: routing.VarCustom, Custom: custom}, nil
	}
	switch {
	case len(name) == 1 && '1' <= name[0] && name[0] <= '9':
		return routing.TemplatePart{Variable: routing.VarCapture, Text: name}, nil
	case name == "namespace" && s.namespace != "":
		return routing.TemplatePart{Text: s.namespace}, nil
	case name == "ingress_name" && s.ingress != "":
		return routing.TemplatePart{Text: s.ingress}, nil
	case name == "literal_dollar":
		return routing.TemplatePart{Text: "$"}, nil
	case name == "content_type" || name == "content_length":
		name = "http_" + name
	case name == "scheme" && s.ownScheme:
		return routing.TemplatePart{Variable: routing.VarConnectionScheme}, nil
	}
	if variable, ok := plainVariables[name]; ok {
		return routing.TemplatePart{Variable: variable}, nil
	}
	for _, family := range families {
		if rest, ok := strings.CutPrefix(name, family.prefix); ok && rest != "" {
			if family.header {
				return routing.TemplatePart{Variable: family.variable, Text: http.CanonicalHeaderKey(strings.ReplaceAll(rest, "_", "-"))}, nil
			}
			return routing.TemplatePart{Variable: family.variable, Text: written[len(family.prefix):]}, nil
		}
	}
	return routing.TemplatePart{}, unsupported(fmt.Errorf("uses the variable $%s, which is not supported", clip(written)))
}

// absoluteURL is a template that gives an http or https URL.
func absoluteURL(s *settings, text string) (routing.Template, error) {
	// "$host$request_uri" and the like must parse, so variables become what they could be.
	sample := variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		switch name := strings.Trim(variable, "${}"); {
		case strings.HasSuffix(name, "scheme"):
			return "https"
		case strings.HasSuffix(name, "uri"):
			return "/"
		default:
			return "1"
		}
	})
	if part, err := s.text(text); err == nil && len(part) > 0 && part[0].Custom != nil {
		return part, nil // Only a request can tell what it is.
	}
	parsed, err := url.Parse(sample)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) || parsed.Hostname() == "" || strings.Contains(text, " ") {
		return nil, errors.New("is not an http:// or https:// URL")
	}
	if strings.Contains(parsed.Host, "..") {
		return nil, errors.New("has an empty label in its host")
	}
	if parsed.User != nil {
		return nil, errors.New("holds a user name")
	}
	return template(s, text)
}

// urlOrPath is a template that gives a URL or a path.
func urlOrPath(s *settings, text string) (routing.Template, error) {
	if strings.HasPrefix(text, "/") && !strings.Contains(text, " ") {
		return template(s, text)
	}
	return absoluteURL(s, text)
}

// variablesIn describes what the variables in a text mean here. Two settings that agree on it compile that text alike.
func (s *settings) variablesIn(text string) string {
	if !strings.Contains(text, "$") {
		return ""
	}
	text = strings.ToLower(text)
	var meanings []string
	if s.ownScheme {
		meanings = append(meanings, "own scheme")
	}
	if strings.Contains(text, "namespace") {
		meanings = append(meanings, "namespace "+s.namespace)
	}
	if strings.Contains(text, "ingress_name") {
		meanings = append(meanings, "ingress "+s.ingress)
	}
	for name, variable := range s.declared {
		if strings.Contains(text, name) {
			meanings = append(meanings, describeVariable(variable))
		}
	}
	slices.Sort(meanings)
	return strings.Join(meanings, "\n")
}

func describeVariable(variable *routing.CustomVariable) string {
	// A map is the ConfigMap's own, and whatever is compiled with it keeps its address from being used again.
	if variable.Source != nil {
		return fmt.Sprintf("map %p", variable)
	}
	return fmt.Sprintf("%s %t %v", variable.Name, variable.Fixed, variable.Default)
}
