package kongnode

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
)

// schema describes a collection. Lists have spaces between their entries, and + joins fields that are unique together.
type schema struct {
	fields, nested, required, unique string
	check                            func(checker, Entity)
}

var schemas = map[string]schema{
	"": {fields: "_format_version", nested: "services upstreams consumers plugins certificates ca_certificates"},
	"services": {
		fields: "name protocol host port path retries connect_timeout read_timeout write_timeout client_certificate tls_verify tls_verify_depth ca_certificates",
		nested: "routes", required: "host", unique: "name", check: checker.service,
	},
	"routes": {
		fields: "name protocols hosts paths methods headers snis sources destinations strip_path preserve_host regex_priority path_handling " +
			"request_buffering response_buffering https_redirect_status_code",
		unique: "name", check: checker.route,
	},
	"upstreams": {
		fields: "name algorithm slots host_header healthchecks hash_on hash_on_header hash_on_cookie hash_on_cookie_path hash_on_query_arg hash_on_uri_capture " +
			"hash_fallback hash_fallback_header hash_fallback_query_arg hash_fallback_uri_capture",
		nested: "targets", required: "name", unique: "name", check: checker.upstream,
	},
	"targets": {fields: "target weight", required: "target", unique: "target+upstream", check: checker.target},
	"consumers": {
		fields: "username custom_id", unique: "username custom_id",
		nested: "acls keyauth_credentials basicauth_credentials jwt_secrets hmacauth_credentials oauth2_credentials",
		check: func(c checker, e Entity) {
			c.want(e["username"] != nil || e["custom_id"] != nil, "", "at least one of these fields must be non-empty: 'custom_id', 'username'")
		},
	},
	"acls":                  {fields: "group", required: "group", unique: "group+consumer"},
	"keyauth_credentials":   {fields: "key ttl", unique: "key"},
	"basicauth_credentials": {fields: "username password", required: "username password", unique: "username"},
	"hmacauth_credentials":  {fields: "username secret", required: "username", unique: "username"},
	"oauth2_credentials":    {fields: "name client_id client_secret redirect_uris hash_secret client_type", required: "name", unique: "client_id"},
	"jwt_secrets":           {fields: "key secret algorithm rsa_public_key", unique: "key", check: checker.jwt},
	"plugins": {
		fields: "name instance_name enabled protocols config service route consumer", required: "name",
		unique: "name+service+route+consumer instance_name", check: checker.plugin,
	},
	"certificates":    {fields: "cert key", nested: "snis", required: "cert key", check: checker.certificate},
	"snis":            {fields: "name", required: "name", unique: "name"},
	"ca_certificates": {fields: "cert", required: "cert", unique: "cert", check: checker.authority},
}

// pluginFields gives the top-level config fields of the plugins that the stand-in has.
var pluginFields = map[string]string{
	"acl":                   "allow deny hide_groups_header always_use_authenticated_groups",
	"basic-auth":            "hide_credentials anonymous realm",
	"bot-detection":         "allow deny",
	"correlation-id":        "header_name generator echo_downstream",
	"cors":                  "origins methods headers exposed_headers max_age credentials private_network preflight_continue",
	"http-log":              "http_endpoint method headers timeout",
	"ip-restriction":        "allow deny status message",
	"jwt":                   "header_names uri_param_names cookie_names key_claim_name claims_to_verify maximum_expiration secret_is_base64 run_on_preflight anonymous realm",
	"key-auth":              "key_names key_in_header key_in_query key_in_body hide_credentials run_on_preflight anonymous realm",
	"pre-function":          "access",
	"prometheus":            "status_code_metrics latency_metrics bandwidth_metrics upstream_health_metrics per_consumer ai_metrics",
	"rate-limiting":         "second minute hour day month year limit_by header_name path policy hide_client_headers fault_tolerant error_code error_message redis redis_host redis_password",
	"request-size-limiting": "allowed_payload_size size_unit require_content_length",
	"request-termination":   "status_code message body content_type trigger echo",
	"request-transformer":   "remove rename replace add append http_method",
	"response-transformer":  "remove rename replace add append",
}

// checker reports the faults of one entity.
type checker struct {
	*loader
	at *placed
}

func (c checker) want(ok bool, field, format string, args ...any) {
	if !ok {
		c.fail(c.at, field, format, args...)
	}
}

func (c checker) oneOf(e Entity, field, choices string) {
	c.want(e[field] == nil || slices.Contains(strings.Fields(choices), Text(e, field)), field, "expected one of: %s", strings.Join(strings.Fields(choices), ", "))
}

func (c checker) between(e Entity, field string, least, most int) {
	c.want(e[field] == nil || number(e, field) >= least && number(e, field) <= most, field, "value should be between %d and %d", least, most)
}

var (
	nameForm     = regexp.MustCompile(`^[\w.~\x{80}-\x{10FFFF}-]*$`)
	hostForm     = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*\.?$`)
	methodForm   = regexp.MustCompile(`^[A-Z]+$`)
	unnormalised = regexp.MustCompile(`//|/\.\.?(/|$)|%(2[dDeE]|3\d|[46][1-9a-fA-F]|[57][\daA]|5[fF]|7[eE])`)
)

func (c checker) name(e Entity, field string) {
	c.want(nameForm.MatchString(Text(e, field)), field, "invalid value '%s': the only accepted ascii characters are alphanumerics or ., -, _, and ~", e[field])
}

func (c checker) service(e Entity) {
	c.name(e, "name")
	c.oneOf(e, "protocol", "grpc grpcs http https tcp tls tls_passthrough udp")
	c.between(e, "port", 0, 65535)
	c.between(e, "retries", 0, 32767)
	for _, field := range []string{"connect_timeout", "read_timeout", "write_timeout"} {
		c.between(e, field, 1, 1<<31-2)
	}
	protocol := Text(e, "protocol")
	c.want(e["path"] == nil || strings.HasPrefix(protocol, "http"), "path", "value must be null")
	c.want(e["path"] == nil || strings.HasPrefix(Text(e, "path"), "/"), "path", "should start with: /")
	for _, field := range []string{"client_certificate", "tls_verify", "tls_verify_depth", "ca_certificates"} {
		c.want(e[field] == nil || protocol == "https" || protocol == "tls", field, "value must be null")
	}
}

var families = map[string]string{"http": "http", "https": "http", "grpc": "grpc", "grpcs": "grpc", "tcp": "stream", "tls": "stream", "udp": "stream", "tls_passthrough": "passthrough"}

func (c checker) route(e Entity) {
	c.name(e, "name")
	protocols, family := Texts(e, "protocols"), "http"
	for i, protocol := range protocols {
		c.want(families[protocol] != "" && (i == 0 || families[protocol] == family), "protocols", "these sets are mutually exclusive: ('http', 'https'), ('tcp', 'tls', 'udp'), ('tls_passthrough'), ('grpc', 'grpcs')")
		family = families[protocol]
	}
	has := func(fields string) bool {
		return slices.ContainsFunc(strings.Fields(fields), func(f string) bool { return e[f] != nil })
	}
	switch family {
	case "stream", "passthrough":
		c.want(has("sources destinations snis"), "", "must set one of 'sources', 'destinations', 'snis'")
		c.want(!has("hosts paths methods headers"), "", "cannot set 'hosts', 'paths', 'methods' or 'headers' when 'protocols' is 'tcp', 'tls', 'tls_passthrough' or 'udp'")
		c.want(family == "stream" || has("snis"), "", "must set snis when 'protocols' is 'tls_passthrough'")
	default:
		c.want(has("hosts paths methods headers snis") && !has("sources destinations"), "", "must set one of 'methods', 'hosts', 'headers', 'paths', 'snis'")
		c.want(family == "http" || !has("methods") && e["strip_path"] != true, "", "cannot set 'methods' or 'strip_path' when 'protocols' is 'grpc' or 'grpcs'")
	}
	secure := slices.ContainsFunc(protocols, func(p string) bool { return strings.HasSuffix(p, "s") || p == "tls_passthrough" })
	c.want(!has("snis") || secure || protocols == nil, "snis", "'snis' can only be set when 'protocols' is 'grpcs', 'https', 'tls' or 'tls_passthrough'")
	c.want(e["https_redirect_status_code"] == nil || slices.Contains([]int{301, 302, 307, 308, 426}, number(e, "https_redirect_status_code")), "https_redirect_status_code", "expected one of: 426, 301, 302, 307, 308")
	c.want(object(e, "headers")["host"] == nil, "headers", "cannot contain 'host' header")
	for _, host := range Texts(e, "hosts") {
		c.want(hostForm.MatchString(host), "hosts", "invalid hostname: %s", host)
	}
	for _, method := range Texts(e, "methods") {
		c.want(methodForm.MatchString(method), "methods", "invalid value: %s", method)
	}
	for _, path := range Texts(e, "paths") {
		expression, isExpression := strings.CutPrefix(path, "~")
		_, err := regexp.Compile(expression)
		c.want(strings.HasPrefix(expression, "/"), "paths", "should start with: / (fixed path) or ~/ (regex path)")
		c.want(!strings.Contains(path, "//"), "paths", "must not have empty segments")
		c.want(!isExpression || err == nil, "paths", "invalid regex: '%s'", path)
		c.want(isExpression || !unnormalised.MatchString(path), "paths", "non-normalized path")
	}
}

func (c checker) upstream(e Entity) {
	c.want(hostForm.MatchString(Text(e, "name")), "name", "Invalid name; must be a valid hostname")
	c.oneOf(e, "algorithm", "consistent-hashing least-connections round-robin latency")
	c.between(e, "slots", 10, 65536)
	c.want(e["hash_on_cookie_path"] == nil || strings.HasPrefix(Text(e, "hash_on_cookie_path"), "/"), "hash_on_cookie_path", "should start with: /")
	for _, field := range []string{"hash_on", "hash_fallback"} {
		c.oneOf(e, field, "none consumer ip header cookie path query_arg uri_capture")
		switch source := Text(e, field); source {
		case "header", "query_arg", "uri_capture":
			c.want(e[field+"_"+source] != nil, field+"_"+source, "required field missing")
		case "cookie":
			c.want(e["hash_on_cookie"] != nil, "hash_on_cookie", "required field missing")
		}
	}
	for _, check := range []string{"active", "passive"} {
		for _, state := range []string{"healthy", "unhealthy"} {
			for _, counter := range []string{"successes", "http_failures", "tcp_failures", "timeouts"} {
				c.between(object(object(object(e, "healthchecks"), check), state), counter, 0, 255)
			}
		}
	}
}

func (c checker) target(e Entity) {
	_, _, err := net.SplitHostPort(Text(e, "target"))
	c.want(err == nil, "target", "Invalid target; not a valid hostname or ip address")
	c.between(e, "weight", 0, 65535)
}

func (c checker) jwt(e Entity) {
	c.oneOf(e, "algorithm", "HS256 HS384 HS512 RS256 RS384 RS512 ES256 ES384 ES512 PS256 PS384 PS512 EdDSA")
	if e["algorithm"] != nil && !strings.HasPrefix(Text(e, "algorithm"), "HS") {
		block, _ := pem.Decode([]byte(Text(e, "rsa_public_key")))
		c.want(block != nil, "rsa_public_key", "invalid key")
	}
}

func (c checker) plugin(e Entity) {
	name, config := Text(e, "name"), object(e, "config")
	fields, bundled := pluginFields[name]
	if !bundled || slices.Contains(c.missing, name) {
		c.fail(c.at, "name", "plugin '%s' not enabled; add it to the 'plugins' configuration property", name)
		return
	}
	c.name(e, "instance_name")
	c.want(e["consumer"] == nil || !slices.Contains(strings.Fields("acl basic-auth bot-detection cors jwt key-auth pre-function"), name), "consumer", "value must be null")
	for _, field := range slices.Sorted(maps.Keys(config)) {
		c.want(slices.Contains(strings.Fields(fields), field), "config."+field, "unknown field")
	}
	switch name {
	case "rate-limiting":
		c.want(slices.ContainsFunc(strings.Fields("second minute hour day month year"), func(f string) bool { return config[f] != nil }), "", "at least one of these fields must be non-empty: 'config.second', 'config.minute'")
		c.want(config["policy"] != "cluster", "config.policy", "expected one of: local, redis")
	case "ip-restriction":
		c.want(config["allow"] != nil || config["deny"] != nil, "", "at least one of these fields must be non-empty: 'config.allow', 'config.deny'")
		for _, entry := range append(Texts(config, "allow"), Texts(config, "deny")...) {
			_, _, err := net.ParseCIDR(entry)
			c.want(err == nil || net.ParseIP(entry) != nil, "config.allow", "invalid ip or cidr range: '%s'", entry)
		}
	case "http-log":
		c.want(config["http_endpoint"] != nil, "config.http_endpoint", "required field missing")
	}
}

func (c checker) certificate(e Entity) {
	_, err := tls.X509KeyPair([]byte(Text(e, "cert")), []byte(Text(e, "key")))
	c.want(err == nil, "", "certificate does not match key")
}

func (c checker) authority(e Entity) {
	block, rest := pem.Decode([]byte(Text(e, "cert")))
	if block == nil || strings.Contains(string(rest), "BEGIN") {
		c.fail(c.at, "", "please submit only one certificate at a time")
		return
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	c.want(err == nil && certificate.IsCA, "", `certificate does not appear to be a CA because it is missing the "CA" basic constraint`)
}
