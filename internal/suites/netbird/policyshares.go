package netbird

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/tenancy"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// maxSharesNote leaves room for the policy's other annotations.
const maxSharesNote = 128 << 10

// policyShare is what one NBResource adds to a policy.
type policyShare struct {
	Groups []string `json:"groups,omitempty"`
	TCP    []int32  `json:"tcp,omitempty"`
	UDP    []int32  `json:"udp,omitempty"`
}

// sharesOf returns each resource's share by namespace/name, and notes them on the policy.
// A resource whose namespace is no longer watched keeps the share that was last noted.
func sharesOf(m *policyMember, resources []*nbv1.NBResource, watched tenancy.Watched) map[string]policyShare {
	var noted map[string]policyShare
	_ = json.Unmarshal([]byte(m.Note), &noted) // No note is no share.
	maps.DeleteFunc(noted, func(id string, _ policyShare) bool {
		namespace, _, _ := strings.Cut(id, "/")
		return watched.Has(namespace)
	})
	shares := map[string]policyShare{}
	maps.Copy(shares, noted)
	for _, resource := range resources {
		if covers(m.Object, resource) {
			shares[provision.OwnKey(resource)] = policyShare{Groups: resource.Status.Groups, TCP: resource.Spec.TCPPorts, UDP: resource.Spec.UDPPorts}
		}
	}
	m.Note = ""
	text, _ := json.Marshal(shares) // Strings and numbers always encode.
	if len(shares) > 0 && len(text) <= maxSharesNote {
		m.Note = string(text)
	}
	return shares
}
