package snippet

import (
	"errors"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// contexts is a set of the places where a directive can stand.
type contexts uint8

const (
	InHTTP contexts = 1 << iota
	InServer
	InLocation
	inIf
	inServerIf
	inLimitExcept
	inAuth

	anyLevel   = InHTTP | InServer | InLocation
	anyLevelIf = anyLevel | inIf
)

// many stands for no limit on the number of arguments.
const many = 1 << 20

// directive is all that is known of one name. The file that declares it also carries it out.
type directive struct {
	in           contexts
	fewest, most int
	// apply's error completes the directive's name. It is nil for statements and blocks, which the compiler reads itself.
	apply func(b *block.Block, args []string) error
	// noEffect is true for a directive that is accepted and changes nothing.
	noEffect bool
}

var directives = map[string]directive{}

// declare adds a directive under each of the names, which spaces separate.
func declare(names string, in contexts, fewest, most int, apply func(b *block.Block, args []string) error) bool {
	for name := range strings.FieldsSeq(names) {
		directives[name] = directive{in: in, fewest: fewest, most: most, apply: apply}
	}
	return true
}

// accept is declare for directives that change nothing.
func accept(names string, in contexts, fewest, most int) bool {
	for name := range strings.FieldsSeq(names) {
		directives[name] = directive{in: in, fewest: fewest, most: most, noEffect: true}
	}
	return true
}

// declareValue is declare for a directive that stores its one argument.
func declareValue[V any](names string, in contexts, parser func(string) (V, error), place func(*block.Block) *V) bool {
	return declare(names, in, 1, 1, func(b *block.Block, args []string) (err error) {
		parsed, err := parser(args[0])
		if err != nil {
			return parse.BadArgument(args[0], err)
		}
		*place(b) = parsed
		return nil
	})
}

// These tune buffers, connections and logs that the proxy does not have or sets for all routes.
var _ = accept(`server_tokens sendfile sendfile_max_chunk tcp_nodelay tcp_nopush aio directio output_buffers postpone_output etag if_modified_since
	access_log error_log log_not_found log_subrequest rewrite_log uninitialized_variable_warn log_format resolver resolver_timeout
	keepalive_timeout keepalive_requests keepalive_time keepalive_disable send_timeout lingering_close lingering_time lingering_timeout reset_timedout_connection
	client_body_buffer_size client_body_timeout client_header_buffer_size client_header_timeout large_client_header_buffers client_body_in_single_buffer
	chunked_transfer_encoding subrequest_output_buffer_size underscores_in_headers ignore_invalid_headers server_name_in_redirect port_in_redirect
	http2 http2_push_preload http2_max_field_size http2_max_header_size http2_max_requests http2_max_concurrent_streams http2_body_preread_size http2_chunk_size
	proxy_buffer_size proxy_buffers proxy_busy_buffers_size proxy_max_temp_file_size proxy_temp_file_write_size proxy_http_version proxy_socket_keepalive
	proxy_headers_hash_max_size proxy_headers_hash_bucket_size proxy_ssl_session_reuse proxy_ignore_client_abort proxy_force_ranges
	grpc_buffer_size grpc_socket_keepalive fastcgi_buffers fastcgi_buffer_size fastcgi_busy_buffers_size fastcgi_request_buffering
	ssl_session_cache ssl_session_timeout ssl_session_tickets ssl_buffer_size ssl_prefer_server_ciphers ssl_stapling ssl_stapling_verify ssl_early_data
	gzip_buffers gzip_http_version gzip_proxied gzip_static brotli_static brotli_window limit_req_log_level limit_conn_log_level recursive_error_pages
	map_hash_bucket_size map_hash_max_size variables_hash_max_size variables_hash_bucket_size types_hash_max_size server_names_hash_bucket_size
	autoindex index real_ip_recursive`, anyLevelIf|inAuth|inLimitExcept, 1, many)

// fileDirectives read the proxy's own files.
var fileDirectives = strings.Fields(`root alias try_files include load_module auth_basic_user_file auth_digest_user_file proxy_store ssl_certificate
	ssl_certificate_key ssl_client_certificate ssl_trusted_certificate ssl_dhparam ssl_crl proxy_ssl_certificate proxy_ssl_certificate_key modsecurity_rules_file`)

var errFile = errors.New("names a file, and no snippet reads files here")

// check finds a directive that may stand where it does.
func check(d *conf.Directive, where contexts) (directive, error) {
	known, found := directives[d.Name]
	switch {
	case !found && strings.Contains(d.Name, "lua"):
		return known, d.Errorf("is Lua, which is never run here")
	case !found && slices.Contains(fileDirectives, d.Name):
		return known, d.Errorf("%v", errFile)
	case !found:
		return known, d.Errorf("is not supported")
	case known.in&where == 0:
		return known, d.Errorf("is not allowed at this place")
	case len(d.Args) < known.fewest || len(d.Args) > known.most:
		return known, d.Errorf("has the wrong number of arguments")
	case (d.Block != nil) != slices.Contains(blockDirectives, d.Name):
		return known, d.Errorf("has a block where it should have a semicolon, or the reverse")
	}
	return known, nil
}

var blockDirectives = []string{"if", "location", "limit_except", "map", "geo"}

// Configure applies the directives that hold wherever they stand in their block. Scripts and inner blocks come afterwards.
func Configure(b *block.Block, all []conf.Directive, where contexts) error {
	for i := range all {
		d := &all[i]
		known, err := check(d, where)
		if err != nil {
			return err
		}
		if known.apply == nil {
			continue
		}
		if err := known.apply(b, d.Args); err != nil {
			return d.Errorf("%v", err)
		}
	}
	return nil
}

// ApplyOne applies a directive that stands for an annotation or a key. Its error completes the directive's name.
func ApplyOne(b *block.Block, name string, args ...string) error {
	return directives[name].apply(b, args)
}
