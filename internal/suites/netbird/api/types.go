package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// IDs is a set of IDs. It is sent as strings, never as null, and is read from strings or objects.
type IDs []string

// MarshalJSON implements json.Marshaler.
func (ids IDs) MarshalJSON() ([]byte, error) {
	return json.Marshal(append([]string{}, ids.Sorted()...))
}

// UnmarshalJSON implements json.Unmarshaler.
func (ids *IDs) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*[]string)(ids)) == nil {
		return nil
	}
	var objects []struct{ ID string }
	err := json.Unmarshal(text, &objects)
	*ids = nil
	for _, object := range objects {
		*ids = append(*ids, object.ID)
	}
	return err
}

// Sorted returns each ID once, in order.
func (ids IDs) Sorted() []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// Equal ignores order and repeats.
func (ids IDs) Equal(other IDs) bool { return slices.Equal(ids.Sorted(), other.Sorted()) }

// Kept is a field that is somebody else's, and is sent back as it was read.
type Kept json.RawMessage

// MarshalJSON implements json.Marshaler.
func (k Kept) MarshalJSON() ([]byte, error) { return json.RawMessage(k).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler. It drops a null, which requests may not hold.
func (k *Kept) UnmarshalJSON(text []byte) error {
	*k = nil
	if string(text) != "null" {
		*k = slices.Clone(text)
	}
	return nil
}

// GroupRequest is a group without its ID.
type GroupRequest struct {
	Name      string `json:"name"`
	Peers     IDs    `json:"peers,omitempty"`
	Resources Kept   `json:"resources,omitempty"`
}

// Group is a set of peers and resources.
type Group struct {
	ID string `json:"id"`
	GroupRequest
}

// Peer is a machine in the account.
type Peer struct {
	ID string `json:"id"`
	// Name starts as its host name.
	Name string `json:"name"`
}

// SetupKeyRequest creates a setup key.
type SetupKeyRequest struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// ExpiresIn is in seconds. Zero is never.
	ExpiresIn           int  `json:"expires_in"`
	AutoGroups          IDs  `json:"auto_groups"`
	UsageLimit          int  `json:"usage_limit"`
	Ephemeral           bool `json:"ephemeral"`
	AllowExtraDNSLabels bool `json:"allow_extra_dns_labels"`
}

// SetupKey lets peers join.
type SetupKey struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Key is whole only in the answer to Create. Later it is five characters and asterisks.
	Key string `json:"key"`
	// State is valid, expired, revoked or overused.
	State      string    `json:"state"`
	Expires    time.Time `json:"expires"`
	AutoGroups IDs       `json:"auto_groups"`
}

// NetworkRequest is a network without its ID.
type NetworkRequest struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Network holds routers and resources.
type Network struct {
	ID string `json:"id"`
	NetworkRequest
}

// RouterRequest is a router without its ID.
type RouterRequest struct {
	PeerGroups IDs  `json:"peer_groups"`
	Metric     int  `json:"metric"`
	Masquerade bool `json:"masquerade"`
	Enabled    bool `json:"enabled"`
}

// Router names the peers that route for a network.
type Router struct {
	ID string `json:"id"`
	RouterRequest
}

// ResourceRequest is what can be set of a resource.
type ResourceRequest struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Address     string `json:"address"`
	Enabled     bool   `json:"enabled"`
	Groups      IDs    `json:"groups"`
}

// Resource is an address within a network.
type Resource struct {
	ID string `json:"id"`
	ResourceRequest
}

// PolicyRequest is a policy without its ID.
type PolicyRequest struct {
	Name          string `json:"name"`
	Description   string `json:"description"`
	Enabled       bool   `json:"enabled"`
	Rules         []Rule `json:"rules"`
	PostureChecks Kept   `json:"source_posture_checks,omitempty"`
}

// Rule lets groups reach groups.
type Rule struct {
	Name          string `json:"name"`
	Enabled       bool   `json:"enabled"`
	Action        string `json:"action"`
	Protocol      string `json:"protocol"`
	Bidirectional bool   `json:"bidirectional"`
	Sources       IDs    `json:"sources"`
	Destinations  IDs    `json:"destinations"`
	Ports         IDs    `json:"ports"`
	// PortRanges is read only to notice that somebody has opened more.
	PortRanges []struct{} `json:"port_ranges,omitempty"`
}

// Policy is an access rule.
type Policy struct {
	ID string `json:"id"`
	PolicyRequest
}

// Zone is a DNS zone.
type Zone struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain string `json:"domain"`
}

// RecordRequest is a record without its ID.
type RecordRequest struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Content string `json:"content"`
	TTL     int    `json:"ttl"`
}

// Record is a DNS record.
type Record struct {
	ID string `json:"id"`
	RecordRequest
}

// ServiceRequest is what can be set of a reverse-proxy service.
type ServiceRequest struct {
	Name    string   `json:"name"`
	Domain  string   `json:"domain"`
	Mode    string   `json:"mode"`
	Enabled bool     `json:"enabled"`
	Targets []Target `json:"targets"`

	Auth               Kept `json:"auth,omitempty"`
	AccessRestrictions Kept `json:"access_restrictions,omitempty"`
	AccessGroups       Kept `json:"access_groups,omitempty"`
	Private            bool `json:"private,omitempty"`
	PassHostHeader     Kept `json:"pass_host_header,omitempty"`
	RewriteRedirects   Kept `json:"rewrite_redirects,omitempty"`
}

// Guarded reports whether somebody has limited who may use the service.
func (s *ServiceRequest) Guarded() bool {
	return s.Private || limits(s.Auth) || limits(s.AccessRestrictions)
}

// RepeatedHeader names a header that authenticates with several values, or returns "".
// The server hides the values, and fills all of them in with the last when it is sent them back.
func (s *ServiceRequest) RepeatedHeader() string {
	var auth struct {
		Headers []struct {
			Header  string
			Enabled bool
		} `json:"header_auths"`
	}
	_ = json.Unmarshal(s.Auth, &auth) // Nothing read is nothing set.
	counts, enabled := map[string]int{}, map[string]bool{}
	for _, one := range auth.Headers {
		name := http.CanonicalHeaderKey(one.Header)
		counts[name], enabled[name] = counts[name]+1, enabled[name] || one.Enabled
		if counts[name] > 1 && enabled[name] {
			return name
		}
	}
	return ""
}

// limits looks for a method that is enabled, or a list that has entries.
func limits(settings Kept) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(settings, &fields) // Nothing read is nothing set.
	for _, field := range fields {
		var (
			method  struct{ Enabled bool }
			entries []json.RawMessage
		)
		if json.Unmarshal(field, &method) == nil && method.Enabled || json.Unmarshal(field, &entries) == nil && len(entries) > 0 {
			return true
		}
	}
	return false
}

// Target is where a service sends the requests under a path.
type Target struct {
	ID       string          `json:"target_id"`
	Type     string          `json:"target_type"`
	Protocol string          `json:"protocol"`
	Port     int32           `json:"port"`
	Path     string          `json:"path,omitempty"`
	Enabled  bool            `json:"enabled"`
	Options  map[string]Kept `json:"options,omitempty"`
}

// Service publishes targets under a domain.
type Service struct {
	ID string `json:"id"`
	ServiceRequest
}
