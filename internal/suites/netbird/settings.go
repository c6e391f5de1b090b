// Package netbird does the work of NetBird's Kubernetes operator. See docs/reference/netbird.md.
package netbird

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
)

// Settings are the suite's flags, and its client.
type Settings struct {
	// API is nil without an API key.
	API            *api.Client
	Key            *APIKey
	ManagementURL  string
	ClientImage    string
	ProxyImage     string
	ForwarderImage string

	// RouterNamespace has the router that exposed Services share.
	RouterNamespace string
	ClusterName     string
	ClusterDNS      string
	// NamespacedNetworks gives each namespace's NBRoutingPeers a network of their own.
	NamespacedNetworks bool
	GeneratePolicies   bool
	DefaultLabels      map[string]string
	// KeyNamespaces are where a ClusterProxy may be given the API key.
	KeyNamespaces []string
	// EgressNamespaces may send through other namespaces' routers.
	EgressNamespaces tenancy.Trusted
	Watched          tenancy.Watched

	// Networks keeps NBRoutingPeers that share a network from each creating it.
	Networks *sync.Mutex
}

// Inputs is for a function that reads nothing.
type Inputs struct{ Settings *Settings }

// Marker is the text by which a remote object is found again if its ID was lost.
func Marker(owner metav1.Object) string { return "[signalbox " + string(owner.GetUID()) + "]" }

// Marked reports whether text has the owner's Marker.
func Marked(text string, owner metav1.Object) bool { return strings.Contains(text, Marker(owner)) }

// Digest returns the first hex digits of the text's SHA-256.
func Digest(text string, digits int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:digits]
}

// labelValue shortens a name that is too long for a label.
func labelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return name[:validation.LabelValueMaxLength-9] + "-" + Digest(name, 8)
}

// merged lets later maps win.
func merged(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, one := range all {
		maps.Copy(result, one)
	}
	return result
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
