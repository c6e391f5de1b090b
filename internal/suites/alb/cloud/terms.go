package cloud

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// The fields of rules' conditions, and the pattern that matches every path.
const (
	HostHeader  = "host-header"
	PathPattern = "path-pattern"
	AnyPath     = "/*"
)

// AWS's words and limits.
const (
	SchemeInternal       = string(types.LoadBalancerSchemeEnumInternal)
	SchemeInternetFacing = string(types.LoadBalancerSchemeEnumInternetFacing)
	HTTP                 = types.ProtocolEnumHttp
	HTTPS                = types.ProtocolEnumHttps
	MaxPort              = 65535
)

// The attributes that the suite treats specially.
const (
	DeletionProtection = "deletion_protection.enabled"
	ProxyProtocol      = "proxy_protocol_v2.enabled"
)

// EndsTLS reports whether a listener of the protocol needs a certificate.
func EndsTLS(protocol types.ProtocolEnum) bool {
	return protocol == HTTPS || protocol == types.ProtocolEnumTls
}

// IsARN tells an ARN from a name.
func IsARN(text string) bool { return strings.HasPrefix(text, "arn:") }
