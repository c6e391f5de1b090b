package snippet

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

const anywhere = anyLevelIf | inAuth | inLimitExcept

// These tune buffers, connections and logs, and change no answer. The oracle has a case for each.
var _ = accept(`server_tokens sendfile sendfile_max_chunk tcp_nodelay tcp_nopush aio directio output_buffers postpone_output etag if_modified_since
	error_log log_not_found log_subrequest rewrite_log uninitialized_variable_warn log_format resolver_timeout
	keepalive_timeout keepalive_requests keepalive_time keepalive_disable send_timeout lingering_close lingering_time lingering_timeout reset_timedout_connection
	client_body_buffer_size client_body_timeout client_header_buffer_size client_header_timeout client_body_in_single_buffer
	chunked_transfer_encoding subrequest_output_buffer_size port_in_redirect
	http2 http2_push_preload http2_max_field_size http2_max_header_size http2_max_requests http2_max_concurrent_streams http2_body_preread_size http2_chunk_size
	proxy_buffer_size proxy_buffers proxy_busy_buffers_size proxy_max_temp_file_size proxy_temp_file_write_size proxy_http_version proxy_socket_keepalive
	proxy_headers_hash_max_size proxy_headers_hash_bucket_size proxy_ssl_session_reuse proxy_cache_path proxy_cache_lock_age proxy_cache_max_range_offset
	grpc_buffer_size grpc_socket_keepalive fastcgi_buffers fastcgi_buffer_size fastcgi_busy_buffers_size fastcgi_request_buffering
	ssl_session_cache ssl_session_timeout ssl_session_tickets ssl_buffer_size ssl_prefer_server_ciphers ssl_stapling ssl_stapling_verify ssl_early_data
	gzip_buffers gzip_http_version gzip_static brotli_static brotli_window limit_req_log_level limit_conn_log_level
	map_hash_bucket_size map_hash_max_size variables_hash_max_size variables_hash_bucket_size types_hash_max_size server_names_hash_bucket_size
	autoindex index`, anywhere, 1, many)

// difference is how the proxy behaves, whatever a directive says.
type difference struct {
	// like is the argument with which nginx behaves the same. It is empty if there is none.
	like    string
	instead string
}

// ignore is accept for a directive that would change something in nginx, though it guards nothing.
func ignore(name string, d difference) bool {
	directives[name] = directive{in: anywhere, fewest: 1, most: many, noEffect: true, ignored: &d}
	return true
}

var (
	_ = ignore("resolver", difference{instead: "names are looked up as the pod's DNS settings say"})
	_ = ignore("real_ip_recursive", difference{like: "on", instead: "the client is the last address that is not trusted"})
	_ = ignore("server_name_in_redirect", difference{like: "off", instead: "a redirect names the request's host"})
	_ = ignore("recursive_error_pages", difference{like: "off", instead: "an error page's own error is sent as it is"})
	_ = ignore("gzip_proxied", difference{like: "any", instead: "requests through other proxies are compressed too"})
	_ = ignore("proxy_force_ranges", difference{like: "off", instead: "only the backend answers ranges"})
	_ = ignore("proxy_ignore_client_abort", difference{like: "off", instead: "the backend's request ends when the client leaves"})
	_ = ignore("proxy_pass_request_headers", difference{like: "on", instead: "the client's headers are passed on"})
	_ = ignore("proxy_pass_request_body", difference{like: "on", instead: "the body is passed on, except to an auth server"})
	_ = ignore("proxy_cache_min_uses", difference{like: "1", instead: "the first answer is kept"})
	_ = ignore("proxy_cache_revalidate", difference{like: "off", instead: "an expired answer is fetched whole"})
	_ = ignore("proxy_cache_background_update", difference{like: "off", instead: "the client waits while an expired answer is fetched"})
	_ = ignore("proxy_cache_convert_head", difference{like: "off", instead: "HEAD is passed on as it is"})
)

// Ignored returns a warning for each directive that asks for something that is not carried out.
func Ignored(all []conf.Directive) (warnings []error) {
	isInternal := slices.ContainsFunc(all, func(d conf.Directive) bool { return d.Name == "internal" })
	for i := range all {
		d := &all[i]
		warnings = append(warnings, Ignored(d.Block)...)
		ignored := directives[d.Name].ignored
		// An internal location with this is nearly always auth_request's, which gets no body anyway.
		isForAuth := isInternal && d.Name == "proxy_pass_request_body"
		if ignored != nil && !isForAuth && strings.Join(d.Args, " ") != ignored.like {
			warnings = append(warnings, d.Errorf("is ignored: %s", ignored.instead))
		}
	}
	return warnings
}

var (
	_ = declareValue("underscores_in_headers", InHTTP|InServer, parse.OnOff, func(b *block.Block) *bool { return &b.OwnForwarding().Underscores })
	_ = declareValue("ignore_invalid_headers", InHTTP|InServer, parse.OffOn, func(b *block.Block) *bool { return &b.OwnForwarding().InvalidNames })
	_ = declare("large_client_header_buffers", InHTTP|InServer, 2, 2, largeHeaderBuffers)
	_ = declare("access_log", anywhere, 1, many, func(b *block.Block, args []string) error {
		// Every other form names a file, for which --access-log stands.
		b.NoAccessLog = args[0] == "off"
		return nil
	})
)

func largeHeaderBuffers(b *block.Block, args []string) error {
	size, err := parse.Size(args[1])
	if err != nil || size > math.MaxInt32 {
		return parse.BadArgument(args[1], errors.New("is not a size such as 32k"))
	}
	b.ServerTLS.MaxRequestLine = int(size)
	return nil
}
