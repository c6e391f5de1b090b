package naming

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// Digest returns the first hexadecimal digits of a hash of the parts.
func Digest(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:length]
}

// FitTag shortens a key to what a tag can hold.
func FitTag(key string) string {
	if len(key) <= MaxTagValue {
		return key
	}
	return key[:MaxTagValue-17] + "_" + Digest(16, key)
}

// IDOf returns an object's namespace and name, as a tag can hold them.
func IDOf(object metav1.Object) string { return FitTag(provision.OwnKey(object)) }

// ClaimSuffix follows the Ingress in the tag of a rule that only keeps others off its path.
const ClaimSuffix = ":claim"

var validBalancerName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)

// IsBalancerName reports whether AWS allows a load balancer to have the name.
func IsBalancerName(name string) bool {
	return validBalancerName.MatchString(name) && !strings.HasPrefix(name, "internal-")
}

// PermissionMark is the description of our rules. In the groups of nodes and pods, only those that have it are ever revoked.
const PermissionMark = "signalbox.dev/alb"

// ServiceSuffix keeps a Service's stack apart from that of an Ingress of the same name.
const ServiceSuffix = ":service"
