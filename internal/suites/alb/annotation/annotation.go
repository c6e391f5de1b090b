package annotation

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Prefix starts the key of each annotation of an Ingress.
const Prefix = "alb.ingress.kubernetes.io/"

// The annotations that are named in more than one place.
const (
	GroupName          = "group.name"
	Scheme             = "scheme"
	AddressType        = "ip-address-type"
	BalancerName       = "load-balancer-name"
	Subnets            = "subnets"
	SecurityGroups     = "security-groups"
	InboundCIDRs       = "inbound-cidrs"
	ManageBackendRules = "manage-backend-security-group-rules"
	BalancerAttributes = "load-balancer-attributes"
	ResourceTags       = "tags"
	ListenPorts        = "listen-ports"
	CertificateARN     = "certificate-arn"
	SSLPolicy          = "ssl-policy"
	SSLRedirect        = "ssl-redirect"
	AuthType           = "auth-type"
	TargetType         = "target-type"
	PrefixLists        = "security-group-prefix-lists"
	WebACL             = "wafv2-acl-arn"
	WebACLName         = "wafv2-acl-name"
	ShieldAdvanced     = "shield-advanced-protection"
	ListenerAttributes = "listener-attributes."
	ConditionsPrefix   = "conditions."
	MutualTLS          = "mutual-authentication"
)

// Field returns the path of an annotation, for a finding.
func Field(name string) string { return report.AnnotationField(Prefix + name) }

// SplitList returns the items between commas, without empty ones.
func SplitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// AttributesOf names the annotation that holds a listener's attributes.
func AttributesOf(protocol types.ProtocolEnum, port int32) string {
	return fmt.Sprintf("%s%s-%d", ListenerAttributes, protocol, port)
}

// SourcesOf names the setting that holds a port's inbound-cidrs and prefix lists.
func SourcesOf(port int32) string { return fmt.Sprint(InboundCIDRs, "/", port) }

// MutualTLSOf names the setting that holds a port's mutual-authentication.
func MutualTLSOf(port int32) string { return fmt.Sprint(MutualTLS, "/", port) }

// NoACL, in place of a web ACL, takes it off the load balancer.
const NoACL = "none"

// AddressLists each give one address for each subnet of a Network Load Balancer.
var AddressLists = []string{ElasticIPs, PrivateIPs, IPv6Addresses}

// The annotations that only a Service has, after ServicePrefix, and the value that switches ALPN off.
const (
	ServicePrefix = "service.beta.kubernetes.io/aws-load-balancer-"

	ALPNPolicy    = "alpn-policy"
	NoALPN        = "None"
	ElasticIPs    = "eip-allocations"
	PrivateIPs    = "private-ipv4-addresses"
	IPv6Addresses = "ipv6-addresses"
)
