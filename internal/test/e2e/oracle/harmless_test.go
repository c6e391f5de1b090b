//go:build oracle

package oracle

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

// harmlessDirectives differ from nginx's defaults.
const harmlessDirectives = `aio off; autoindex on; chunked_transfer_encoding off; client_body_buffer_size 1k; client_body_in_single_buffer on; client_body_timeout 30s;
	client_header_buffer_size 4k; client_header_timeout 30s; directio 4m; error_log /dev/null; etag off; fastcgi_buffer_size 8k; fastcgi_buffers 8 16k;
	fastcgi_busy_buffers_size 8k; fastcgi_request_buffering off; grpc_buffer_size 16k; grpc_socket_keepalive on; gzip_buffers 4 8k; gzip_http_version 1.0; gzip_static on;
	http2_body_preread_size 128k; http2_chunk_size 4k; http2_max_concurrent_streams 64; http2_max_field_size 16k; http2_max_header_size 32k; http2_max_requests 10;
	http2_push_preload on; if_modified_since before; index home.html; keepalive_disable none; keepalive_requests 500; keepalive_time 10m; keepalive_timeout 30s;
	limit_conn_log_level info; limit_req_log_level info; lingering_close always; lingering_time 10s; lingering_timeout 2s; log_not_found off; log_subrequest off;
	output_buffers 1 16k; port_in_redirect off; postpone_output 0; proxy_buffer_size 8k; proxy_buffers 16 4k; proxy_busy_buffers_size 8k; proxy_cache_lock_age 1s;
	proxy_cache_max_range_offset 0; proxy_headers_hash_bucket_size 256; proxy_headers_hash_max_size 1024; proxy_http_version 1.0; proxy_max_temp_file_size 0;
	proxy_socket_keepalive on; proxy_ssl_session_reuse off; proxy_temp_file_write_size 64k; reset_timedout_connection off; resolver_timeout 5s; rewrite_log on;
	send_timeout 30s; sendfile on; sendfile_max_chunk 1m; server_tokens on; ssl_buffer_size 8k; ssl_early_data on; ssl_prefer_server_ciphers off; ssl_session_cache off;
	ssl_session_tickets on; ssl_session_timeout 1h; ssl_stapling on; ssl_stapling_verify on; subrequest_output_buffer_size 8k; tcp_nodelay off; tcp_nopush off;
	types_hash_max_size 4096; uninitialized_variable_warn on`

// notInAServer are the harmless directives that a server-snippet cannot have on both kinds of nginx: they belong to the http block, to Brotli, or to newer versions.
var notInAServer = strings.Fields(`log_format map_hash_bucket_size map_hash_max_size proxy_cache_path server_names_hash_bucket_size
	variables_hash_bucket_size variables_hash_max_size brotli_static brotli_window http2`)

// ordinaryRequests are those whose answers a harmless setting must leave alone.
func ordinaryRequests() []request {
	const date = "Mon, 01 Jan 2024 00:00:00 GMT"
	tagged := answers("a", 200, "Etag=%22a%22&Last-Modified=Sun,+01+Jan+2023+00:00:00+GMT&body="+strings.Repeat("x", 500))
	return []request{
		get("/"), get("/a/").with(http.MethodHead), get("/").overTLS(), post("/", 100_000), get("/docs"), get("/", answers("a", 404, "")),
		get("/", tagged, "Accept-Encoding: gzip"), get("/", tagged, "Range: bytes=0-9"), get("/", tagged, "If-Modified-Since: "+date, `If-None-Match: "a"`),
	}
}

func ordinarySite(annotations values) host {
	return site(annotations, ordinaryRequests()...).at(path{prefix, "/", "a"}, path{prefix, "/docs/", "b"})
}

var quotedName = regexp.MustCompile("`([\\w-]+)`")

// listedAfter gives the names in the paragraph, or the item of a list, that follows some words of a reference page.
func listedAfter(t *testing.T, page, words string) (names []string) {
	_, rest, found := strings.Cut(page, words)
	require.True(t, found, words)
	line, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
	for _, match := range quotedName.FindAllStringSubmatch(line, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestDirectivesThatAreCalledHarmlessChangeNoAnswer(t *testing.T) {
	byName := map[string]host{}
	covered := slices.Clone(notInAServer)
	for directive := range strings.SplitSeq(harmlessDirectives, ";") {
		name := strings.Fields(directive)[0]
		byName[strings.ReplaceAll(name, "_", "-")] = ordinarySite(values{"server-snippet": directive + ";"})
		covered = append(covered, name)
	}
	assert.ElementsMatch(t, listedAfter(t, snippet.Reference(), "## Accepted, with no effect"), covered)
	compare(t, nil, hosts(byName))
}

// needlessKeys differ from ingress-nginx's defaults. Only a running controller reads them.
var needlessKeys = values{
	"access-log-params": "buffer=16k", "enable-access-log-for-default-backend": "true", "enable-auth-access-log": "true", "error-log-level": "warn",
	"log-format-stream": "$status", "syslog-host": "127.0.0.1", "syslog-port": "515", "nginx-status-ipv4-whitelist": "127.0.0.0/8", "nginx-status-ipv6-whitelist": "::1/128",
	"main-snippet": "timer_resolution 100ms;", "worker-cpu-affinity": "auto", "worker-shutdown-timeout": "10s", "max-worker-connections": "1024", "max-worker-open-files": "1024",
	"enable-multi-accept": "false", "enable-aio-write": "false", "client-header-buffer-size": "4k", "http2-max-field-size": "16k", "http2-max-header-size": "32k",
	"http2-max-requests": "10", "http2-max-concurrent-streams": "64", "grpc-buffer-size-kb": "16", "keep-alive-requests": "500", "map-hash-bucket-size": "128",
	"server-name-hash-max-size": "2048", "server-name-hash-bucket-size": "256", "proxy-headers-hash-max-size": "1024", "proxy-headers-hash-bucket-size": "128",
	"variables-hash-bucket-size": "512", "variables-hash-max-size": "4096", "ssl-session-cache": "false", "ssl-session-cache-size": "20m", "ssl-session-tickets": "true",
	"ssl-session-timeout": "1h", "ssl-buffer-size": "8k", "upstream-keepalive-connections": "10", "upstream-keepalive-time": "10m", "upstream-keepalive-timeout": "5",
	"upstream-keepalive-requests": "100", "geoip2-autoreload-in-minutes": "5", "proxy-protocol-header-timeout": "1s", "proxy-stream-next-upstream": "false",
	"proxy-stream-next-upstream-timeout": "5s", "proxy-stream-next-upstream-tries": "1", "disable-ipv6-dns": "true", "forwarded-for-proxy-protocol-header": "X-Peer",
	"lua-shared-dicts": "spare: 1",
}

// notInATest are the needless keys that name files or Secrets, need a debugging build, or change how the controller reloads and admits.
var notInATest = strings.Fields(`access-log-path http-access-log-path stream-access-log-path error-log-path ssl-dh-param ssl-session-ticket-key
	debug-connections enable-serial-reloads reuse-port worker-processes strict-validate-path-type`)

func TestKeysThatAreCalledNeedlessChangeNoAnswer(t *testing.T) {
	covered := slices.AppendSeq(slices.Clone(notInATest), maps.Keys(needlessKeys))
	assert.ElementsMatch(t, listedAfter(t, configmap.Reference(), "it only tunes nginx or its controller"), covered)
	compare(t, needlessKeys, hosts(map[string]host{"tuned": ordinarySite(nil)}))
}
