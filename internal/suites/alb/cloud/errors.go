package cloud

import (
	"strings"
)

// The error codes for something that does not exist.
const (
	NoBalancer    = "LoadBalancerNotFound"
	NoTargetGroup = "TargetGroupNotFound"
	NoListener    = "ListenerNotFound"
	NoRule        = "RuleNotFound"
)

// Ignore returns nil for an error with one of the codes.
func Ignore(err error, codes ...string) error {
	if Is(err, codes...) {
		return nil
	}
	return err
}

// ErrorOf drops the output of a call.
func ErrorOf[T any](_ T, err error) error { return err }

// IsRefusal reports whether AWS would answer the same call in the same way.
func IsRefusal(err error) bool {
	code := Code(err)
	overQuota := strings.HasPrefix(code, "TooMany") && code != "TooManyRequestsException"
	return overQuota || Is(err,
		"ValidationError", "InvalidConfigurationRequest", "InvalidLoadBalancerAction", "IncompatibleProtocols", "UnsupportedProtocol",
		"CertificateNotFound", "UnsupportedCertificate", "SSLPolicyNotFound", "TargetGroupAssociationLimit", "InvalidSubnet", "SubnetNotFound",
		"AvailabilityZoneNotSupported", "InvalidScheme", "InvalidParameterValue", "TagLimitExceeded", "TagPolicyViolation",
		"SecurityGroupLimitExceeded", "RulesPerSecurityGroupLimitExceeded", "InvalidPrefixListID.NotFound", "InvalidPrefixListId.NotFound", "InvalidPrefixListId.Malformed",
		"TrustStoreNotFound", "TrustStoreNotReady", "ALPNPolicyNotFound", "AllocationIdNotFound")
}

// IsFirewallRefusal is IsRefusal for WAF.
func IsFirewallRefusal(err error) bool {
	return Is(err, "WAFNonexistentItemException", "WAFInvalidParameterException", "WAFInvalidOperationException", "WAFLimitsExceededException",
		"AccessDeniedException", "ValidationException")
}

// IsShieldRefusal is IsRefusal for Shield.
func IsShieldRefusal(err error) bool {
	return Is(err, "ResourceNotFoundException", "InvalidOperationException", "InvalidResourceException", "LimitsExceededException", "AccessDeniedException")
}

// IsLag reports whether the error may only mean that AWS has not caught up with an earlier call.
func IsLag(err error) bool {
	return Is(err, NoBalancer, NoListener, NoRule, NoTargetGroup, "InvalidGroup.NotFound", "InvalidGroup.Duplicate", "InvalidSecurityGroup",
		"InvalidPermission.Duplicate", "DuplicateLoadBalancerName", "DuplicateTargetGroupName", "DuplicateListener", "PriorityInUse", "ResourceInUse", "DependencyViolation",
		"WAFUnavailableEntityException")
}
