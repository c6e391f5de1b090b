//go:build oracle

package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// config writes nginx.conf with the directives, and in the order, that ingress-nginx would.
type config struct {
	strings.Builder
	*world
	// settings are the controller's ConfigMap.
	settings   values
	dir        string
	http, tls  int
	authBlocks int
}

func (c *config) line(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *config) on(key string) bool { return c.settings[key] == "true" }

func list(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// get is an annotation, or else the ConfigMap's key of the same name, or else the default.
func (c *config) get(l *location, name, standard string) string {
	return cmp.Or(l.of.annotations[name], c.settings[name], standard)
}

// named is the content of the ConfigMap that a value names.
func named(reference string) (names []string, data values) {
	_, name, _ := strings.Cut(reference, "/")
	return slices.Sorted(maps.Keys(configMaps[name])), configMaps[name]
}

// redirectScript stands for the controller's Lua, which runs after the rewrite module's directives.
const redirectScript = `
	local v = ngx.var
	v.pass_access_scheme, v.best_http_host = v.scheme, v.http_host
	v.pass_port = v.scheme == "https" and "443" or "80"
	if %t then
		v.pass_access_scheme = v.http_x_forwarded_proto or v.scheme
		v.pass_port = v.http_x_forwarded_port or v.pass_port
		v.best_http_host = (v.http_x_forwarded_host or v.http_host):match("^[^,]*")
	end
	if %t and v.pass_access_scheme == "http" then
		local target = %t and v.request_uri or (v.request_uri:gsub("/$", ""))
		return ngx.redirect("https://" .. v.best_http_host:match("^[^:]*") .. target, %s)
	end`

// twinScript gives the URL of from-to-www-redirect.
const twinScript = `
	local v = ngx.var
	local scheme, port = v.scheme, v.scheme == "https" and "443" or "80"
	if %t then
		scheme, port = v.http_x_forwarded_proto or scheme, v.http_x_forwarded_port or port
	end
	return scheme .. "://%s:" .. port .. (v.request_uri:gsub("/$", ""))`

func (c *config) write(hosts []host) {
	for _, module := range []string{"ndk_http", "ngx_http_headers_more_filter", "ngx_http_lua"} {
		c.line("load_module /usr/lib/nginx/modules/%s_module.so;", module)
	}
	c.line("daemon off; master_process off; pid %s/pid; error_log %[1]s/error.log; events {}", c.dir)
	c.line("http { access_log off; default_type text/html; port_in_redirect off; uninitialized_variable_warn off;")
	c.line("types { text/html html; text/plain txt; application/json json; }")
	for _, use := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		c.line("%s_temp_path %s/%[1]s;", use, c.dir)
	}
	c.line("server_names_hash_max_size 8192; server_names_hash_bucket_size 128; variables_hash_max_size 4096; proxy_headers_hash_bucket_size 128;")
	c.line("ssl_certificate %s/tls.crt; ssl_certificate_key %[1]s/tls.key;", c.dir)
	c.line(`map $http_upgrade $connection_upgrade { default upgrade; "" ""; } map $http_x_request_id $req_id { default $http_x_request_id; "" $request_id; }`)
	c.line(`map $http_x_forwarded_for $full_x_forwarded_for { default "$http_x_forwarded_for, $realip_remote_addr"; "" $realip_remote_addr; }`)
	c.line(`geo $literal_dollar { default "$"; } proxy_cache_path %s/cache keys_zone=auth_cache:1m;`, c.dir)
	c.writeSettings()
	for name, address := range c.backends {
		c.line("upstream %s.test { server %s; keepalive 4; }", name, address)
	}
	c.line("upstream upstream_balancer { server %s; } # The cases that name it lead to a.", c.backends["a"])
	c.line("server { listen 127.0.0.1:%d default_server; listen 127.0.0.1:%d ssl default_server;", c.http, c.tls)
	c.line(`set $proxy_upstream_name "-"; set $namespace ""; set $ingress_name ""; set $service_name ""; set $service_port ""; set $location_path "";`)
	c.line(`set $best_http_host ""; set $pass_port ""; set $pass_access_scheme ""; set $escaped_request_uri ""; location / { return 404; } }`)
	for i := range hosts {
		c.writeServer(&hosts[i])
	}
	c.line("}")
}

func (c *config) writeSettings() {
	if c.on("use-forwarded-headers") || c.on("enable-real-ip") {
		c.line("real_ip_header %s; real_ip_recursive on;", cmp.Or(c.settings["forwarded-for-header"], "X-Forwarded-For"))
		for _, cidr := range list(cmp.Or(c.settings["proxy-real-ip-cidr"], "0.0.0.0/0")) {
			c.line("set_real_ip_from %s;", cidr)
		}
	}
	if c.on("enable-underscores-in-headers") {
		c.line("underscores_in_headers on;")
	}
	if c.settings["ignore-invalid-headers"] == "false" {
		c.line("ignore_invalid_headers off;")
	}
	if c.on("use-gzip") {
		c.line("gzip on; gzip_proxied any; gzip_vary on; gzip_min_length %s; gzip_types %s;",
			cmp.Or(c.settings["gzip-min-length"], "256"), cmp.Or(c.settings["gzip-types"], "application/json text/plain text/css"))
		if browsers := c.settings["gzip-disable"]; browsers != "" {
			c.line("gzip_disable %q;", browsers)
		}
	}
	names, data := named(c.settings["add-headers"])
	for _, name := range names {
		c.line("more_set_headers %q;", name+": "+data[name])
	}
	c.line("server_tokens off; more_clear_headers Server;")
	for _, name := range list(c.settings["hide-headers"]) {
		c.line("proxy_hide_header %s;", name)
	}
	c.line("%s", c.settings["http-snippet"])
	for _, cidr := range list(c.settings["block-cidrs"]) {
		c.line("deny %s;", cidr)
	}
	for key, variable := range (values{"block-user-agents": "$http_user_agent $block_ua", "block-referers": "$http_referer $block_ref"}) {
		c.line("map %s { default 0;", variable)
		for _, pattern := range list(c.settings[key]) {
			c.line("%s 1;", pattern)
		}
		c.line("}")
	}
}

func (c *config) openServer(names ...string) {
	c.line("server { listen 127.0.0.1:%d; listen 127.0.0.1:%d ssl; server_name %s;", c.http, c.tls, strings.Join(names, " "))
	c.line("if ($block_ua) { return 403; } if ($block_ref) { return 403; }")
}

func (c *config) writeServer(h *host) {
	if h.first("from-to-www-redirect") == "true" {
		c.openServer("www." + h.name)
		c.line("set_by_lua_block $redirect_to {"+twinScript+"\n}", c.on("use-forwarded-headers"), h.name)
		c.line("return %s $redirect_to; }", cmp.Or(c.settings["http-redirect-code"], "308"))
	}
	c.openServer(append([]string{h.name}, list(h.first("server-alias"))...)...)
	c.line("%s", h.first("server-snippet"))
	locations, regex := h.locations()
	pages := map[string]bool{}
	for i := range locations {
		l := &locations[i]
		for _, code := range list(c.get(l, "custom-http-errors", "")) {
			if service := l.of.annotations["default-backend"]; !pages[service+code] {
				pages[service+code] = true
				c.writeErrorPage(service, code)
			}
		}
		c.writeLocation(h, l, regex)
	}
	c.line("%s\n}", c.settings["server-snippet"])
}

func (c *config) writeErrorPage(service, code string) {
	c.line("location @custom_%s_%s { internal; proxy_intercept_errors off;", service, code)
	c.setHeaders("X-Code", code, "X-Format", "$http_accept", "X-Original-URI", "$request_uri", "X-Namespace", "$namespace", "X-Ingress-Name", "$ingress_name",
		"X-Service-Name", "$service_name", "X-Service-Port", "$service_port", "X-Request-ID", "$req_id", "X-Forwarded-For", "$remote_addr", "Host", "$best_http_host")
	c.line("rewrite (.*) / break; proxy_pass http://%s.test; }", cmp.Or(service, "missing"))
}

func (c *config) setHeaders(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		c.line("proxy_set_header %s %q;", pair[0], pair[1])
	}
}

func (c *config) forwardedFor() string {
	if c.on("use-forwarded-headers") && c.on("compute-full-forwarded-for") {
		return "$full_x_forwarded_for"
	}
	return "$remote_addr"
}

// auth is a setting of external authentication: the Ingress's if it has a URL, or else the cluster's.
func (c *config) auth(l *location, name string) string {
	if l.of.annotations["auth-url"] != "" {
		return l.of.annotations["auth-"+name]
	}
	if l.of.annotations["enable-global-auth"] == "false" {
		return ""
	}
	return c.settings["global-auth-"+name]
}

func (c *config) writeAuthBlocks(l *location) {
	target, _ := url.Parse(c.auth(l, "url"))
	c.authBlocks++
	c.line("location = /_auth-%d { internal; proxy_intercept_errors off; proxy_pass_request_body off;", c.authBlocks)
	c.setHeaders("Content-Length", "", "X-Forwarded-Proto", "", "X-Request-ID", "$req_id")
	if method := c.auth(l, "method"); method != "" {
		c.line("proxy_method %s;", method)
		c.setHeaders("X-Original-URI", "$request_uri", "X-Scheme", "$pass_access_scheme")
	}
	c.setHeaders("Host", target.Hostname(), "X-Original-URL", "$scheme://$http_host$request_uri", "X-Original-Method", "$request_method",
		"X-Sent-From", "nginx-ingress-controller", "X-Real-IP", "$remote_addr", "X-Forwarded-For", c.forwardedFor(),
		"X-Auth-Request-Redirect", cmp.Or(c.auth(l, "request-redirect"), "$request_uri"))
	names, data := named(c.auth(l, "proxy-set-headers"))
	for _, name := range names {
		c.setHeaders(name, data[name])
	}
	c.line("client_max_body_size %s;\n%s", c.bodySize(l), c.auth(l, "snippet"))
	c.line("proxy_http_version 1.1; set $target %q; proxy_pass $target; }", c.auth(l, "url"))

	signIn := c.auth(l, "signin")
	if signIn == "" {
		return
	}
	param := cmp.Or(c.auth(l, "signin-redirect-param"), "rd")
	if parsed, _ := url.Parse(signIn); parsed.Query().Get(param) == "" {
		signIn += map[bool]string{false: "?", true: "&"}[parsed.RawQuery != ""] + param + "=$pass_access_scheme://$http_host$escaped_request_uri"
	}
	c.line("location @signin%d { internal; add_header Set-Cookie $auth_cookie;", c.authBlocks)
	c.writeCORS(l)
	c.line("return 302 %s; }", signIn)
}

func (c *config) writeCORS(l *location) {
	a := l.of.annotations
	if a["enable-cors"] != "true" {
		return
	}
	if origins := list(cmp.Or(a["cors-allow-origin"], "*")); slices.Contains(origins, "*") {
		c.line("set $http_origin *; set $cors true;")
	} else {
		var patterns []string
		for _, origin := range origins {
			if strings.Contains(origin, "://") {
				patterns = append(patterns, strings.Replace(regexp.QuoteMeta(origin), `\*`, `[A-Za-z0-9\-]+`, 1))
			}
		}
		c.line("if ($http_origin ~* (%s)$ ) { set $cors true; }", strings.Join(patterns, "|"))
	}
	allowed := a["cors-allow-headers"]
	if allowed == "" || allowed == "*" {
		allowed = "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization"
	}
	headers := fmt.Sprintf("'Access-Control-Allow-Origin: $http_origin' 'Access-Control-Allow-Methods: %s' 'Access-Control-Allow-Headers: %s' 'Access-Control-Max-Age: %s'",
		cmp.Or(a["cors-allow-methods"], "GET, PUT, POST, DELETE, PATCH, OPTIONS"), allowed, cmp.Or(a["cors-max-age"], "1728000"))
	if a["cors-allow-credentials"] != "false" {
		headers += " 'Access-Control-Allow-Credentials: true'"
	}
	if exposed := a["cors-expose-headers"]; exposed != "" {
		headers += " 'Access-Control-Expose-Headers: " + exposed + "'"
	}
	c.line("if ($request_method = OPTIONS) { set $cors ${cors}options; } if ($cors = true) { more_set_headers %s; }", headers)
	c.line("if ($cors = trueoptions) { more_set_headers %s 'Content-Type: text/plain charset=UTF-8' 'Content-Length: 0'; return 204; }", headers)
}

func (c *config) exempts(key string, l *location) bool {
	return slices.ContainsFunc(list(cmp.Or(c.settings[key], "/.well-known/acme-challenge")), func(start string) bool { return strings.HasPrefix(l.path, start) })
}

func (c *config) writeLocation(h *host, l *location, regex bool) {
	a := l.of.annotations
	if root := a["app-root"]; root != "" {
		c.line("if ($uri = /) { return 302 $scheme://$http_host%s; }", root)
	}
	if c.auth(l, "url") != "" {
		c.writeAuthBlocks(l)
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(l.path)
	switch {
	case regex:
		c.line(`location ~* "^%s" {`, quoted)
	case l.exact:
		c.line(`location = "%s" {`, quoted)
	default:
		c.line(`location "%s" {`, quoted)
	}
	port := map[bool]string{true: "80"}[l.service != ""]
	c.line("set $namespace %q; set $ingress_name %q; set $service_name %q; set $service_port %q; set $location_path %q;",
		c.Namespace, l.of.name, l.service, port, strings.ReplaceAll(l.written, "$", "${literal_dollar}"))
	c.line(`set $pass_access_scheme $scheme; set $best_http_host $http_host; set $pass_port "";`)
	redirects := !c.exempts("no-tls-redirect-locations", l) && (c.get(l, "force-ssl-redirect", "") == "true" || c.get(l, "ssl-redirect", "true") == "true" && h.hasTLS())
	c.line("rewrite_by_lua_block {"+redirectScript+"\n}", c.on("use-forwarded-headers"), redirects, c.get(l, "preserve-trailing-slash", "") == "true", cmp.Or(c.settings["http-redirect-code"], "308"))
	if c.settings["hsts"] != "false" {
		value := "max-age=" + cmp.Or(c.settings["hsts-max-age"], "31536000") + map[bool]string{true: "; includeSubDomains"}[c.settings["hsts-include-subdomains"] != "false"] +
			map[bool]string{true: "; preload"}[c.on("hsts-preload")]
		c.line(`header_filter_by_lua_block { if ngx.var.scheme == "https" then ngx.header["Strict-Transport-Security"] = %q end }`, value)
	}
	for _, cidr := range list(c.get(l, "denylist-source-range", "")) {
		c.line("deny %s;", cidr)
	}
	if allowed := list(c.get(l, "whitelist-source-range", "")); allowed != nil {
		c.line("allow %s; deny all;", strings.Join(allowed, "; allow "))
	}
	c.writeCORS(l)
	if !c.exempts("no-auth-locations", l) {
		c.writeAuthentication(l)
	}
	c.writeProxy(l)
	if a["relative-redirects"] == "true" {
		c.line("absolute_redirect off;")
	}
	c.line("%s\n%s", a["configuration-snippet"], c.settings["location-snippet"])
	names, data := named(a["custom-headers"])
	for _, name := range names {
		c.line("more_set_headers %q;", strings.ReplaceAll(name+": "+data[name], "$", "${literal_dollar}"))
	}
	if a["satisfy"] != "" {
		c.line("satisfy %s;", a["satisfy"])
	}
	for i, code := range list(c.get(l, "custom-http-errors", "")) {
		if i == 0 && c.get(l, "disable-proxy-intercept-errors", "") != "true" {
			c.line("proxy_intercept_errors on;")
		}
		c.line("error_page %s = @custom_%s_%[1]s;", code, a["default-backend"])
	}
	if target := a["temporal-redirect"]; target != "" {
		c.line("return %s %s;", cmp.Or(a["temporal-redirect-code"], "302"), target)
	} else if target := a["permanent-redirect"]; target != "" {
		c.line("return %s %s;", cmp.Or(a["permanent-redirect-code"], "301"), target)
	}
	if l.rewrites() {
		c.line(`rewrite "(?i)%s" %s break;`, quoted, a["rewrite-target"])
		if prefix := a["x-forwarded-prefix"]; prefix != "" {
			c.setHeaders("X-Forwarded-Prefix", prefix)
		}
	}
	c.line("proxy_pass http://%s.test;", cmp.Or(l.service, "missing"))
	if from := c.get(l, "proxy-redirect-from", "off"); from == "off" || from == "default" {
		c.line("proxy_redirect %s; }", from)
	} else {
		c.line("proxy_redirect %s %s; }", from, c.get(l, "proxy-redirect-to", ""))
	}
}

func (c *config) writeAuthentication(l *location) {
	if c.auth(l, "url") != "" {
		c.line("auth_request /_auth-%d; auth_request_set $auth_cookie $upstream_http_set_cookie;", c.authBlocks)
		c.line("add_header Set-Cookie $auth_cookie %s;", map[bool]string{true: "always"}[c.auth(l, "always-set-cookie") == "true"])
		for i, name := range list(c.auth(l, "response-headers")) {
			c.line("auth_request_set $authHeader%d $upstream_http_%s; proxy_set_header %s $authHeader%[1]d;", i, strings.ReplaceAll(strings.ToLower(name), "-", "_"), name)
		}
	}
	if c.auth(l, "signin") != "" {
		c.line("set_by_lua_block $escaped_request_uri { return ngx.escape_uri(ngx.var.request_uri) } error_page 401 = @signin%d;", c.authBlocks)
	}
	if l.of.annotations["auth-type"] == "basic" {
		c.line(`auth_basic %q; auth_basic_user_file %s/users; proxy_set_header Authorization "";`, l.of.annotations["auth-realm"], c.dir)
	}
}

var validSize = regexp.MustCompile(`(?i)^\d+[kmg]?$`)

// bodySize is the default in place of a malformed one.
func (c *config) bodySize(l *location) string {
	if size := l.of.annotations["proxy-body-size"]; validSize.MatchString(size) {
		return size
	}
	return cmp.Or(c.settings["proxy-body-size"], "1m")
}

func (c *config) writeProxy(l *location) {
	a := l.of.annotations
	c.line("client_max_body_size %s; proxy_buffering off; proxy_http_version 1.1;", c.bodySize(l))
	c.setHeaders("Host", cmp.Or(a["upstream-vhost"], "$best_http_host"), "Upgrade", "$http_upgrade", "Connection", "$connection_upgrade",
		"X-Request-ID", "$req_id", "X-Real-IP", "$remote_addr", "X-Forwarded-For", c.forwardedFor(), "X-Forwarded-Host", "$best_http_host",
		"X-Forwarded-Port", "$pass_port", "X-Forwarded-Proto", "$pass_access_scheme", "X-Forwarded-Scheme", "$pass_access_scheme", "X-Scheme", "$pass_access_scheme",
		"X-Original-Forwarded-For", "$http_"+strings.ReplaceAll(strings.ToLower(cmp.Or(c.settings["forwarded-for-header"], "X-Forwarded-For")), "-", "_"),
		"X-Original-Forwarded-Host", "$http_x_forwarded_host", "Proxy", "")
	if c.on("proxy-add-original-uri-header") {
		c.setHeaders("X-Original-URI", "$request_uri")
	}
	names, data := named(c.settings["proxy-set-headers"])
	for _, name := range names {
		c.setHeaders(name, data[name])
	}
	c.line("proxy_cookie_domain %s; proxy_cookie_path %s;", c.get(l, "proxy-cookie-domain", "off"), c.get(l, "proxy-cookie-path", "off"))
}
