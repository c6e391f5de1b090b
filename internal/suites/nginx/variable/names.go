package variable

import (
	"maps"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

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
	{prefix: "upstream_cookie_", variable: routing.VarUpstreamCookie},
	{prefix: "upstream_http_", variable: routing.VarUpstreamHeader, header: true},
	{prefix: "sent_http_", variable: routing.VarSentHeader, header: true},
	{prefix: "cookie_", variable: routing.VarCookie},
	{prefix: "http_", variable: routing.VarHeader, header: true},
	{prefix: "arg_", variable: routing.VarQueryParam},
}

// changeable are nginx's and ingress-nginx's own variables that set may name.
var changeable = []string{
	"args", "namespace", "ingress_name", "service_name", "service_port", "location_path", "proxy_upstream_name", "proxy_host",
	"best_http_host", "pass_access_scheme", "pass_port", "pass_server_port", "proxy_alternative_upstream_name",
}

// Names lists, sorted, the variables that take no name of a header, cookie or parameter.
func Names() []string { return slices.Sorted(maps.Keys(plainVariables)) }
