package netbird

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

type policyMember = provision.Member[nbv1.NBPolicy, nbv1.NBPolicyStatus]

var (
	policiesByMaker = &read.Index[nbv1.NBPolicy]{Keys: func(policy *nbv1.NBPolicy) []string { return []string{policy.Annotations[generatedBy]} }}

	resourcesByPolicy = &read.Index[nbv1.NBResource]{Keys: func(resource *nbv1.NBResource) (names []string) {
		for _, name := range commaList(resource.Spec.PolicyName) {
			names = append(names, name, generatedName(name, resource))
		}
		return names
	}}
)

// PolicyInputs is what EnsureNBPolicy reads.
type PolicyInputs struct {
	Installation Installation
	Settings     *Settings
	Resources    read.Reader[nbv1.NBResource]
}

// EnsureNBPolicy keeps a remote policy for each protocol that the resources use.
func EnsureNBPolicy(ctx context.Context, r *provision.Request[nbv1.NBPolicy, nbv1.NBPolicyStatus], in PolicyInputs) (_ provision.None, err error) {
	m, client := r.Only(), in.Settings.API
	defer func() { err = Conclude(r, err, older(&m.Status.Conditions)) }()
	return provision.None{}, in.ensure(ctx, client, m)
}

func (in PolicyInputs) ensure(ctx context.Context, client *api.Client, m *policyMember) error {
	spec := m.Object.Spec
	resources, err := in.Resources.Find(resourcesByPolicy, "", m.Object.Name)
	if err != nil {
		return err
	}
	sources, err := groupsNamed(ctx, client, "spec.sourceGroups", spec.SourceGroups)
	if err != nil {
		return err
	}
	destinations, err := groupsNamed(ctx, client, "spec.destinationGroups", spec.DestinationGroups)
	if err != nil {
		return err
	}
	ports := map[string][]int32{}
	shares := sharesOf(m, resources, in.Settings.Watched)
	m.Status.ManagedServiceList = slices.Sorted(maps.Keys(shares))
	for _, id := range m.Status.ManagedServiceList {
		share := shares[id]
		destinations.ids = append(destinations.ids, share.Groups...)
		ports["tcp"], ports["udp"] = append(ports["tcp"], share.TCP...), append(ports["udp"], share.UDP...)
	}

	for _, protocol := range []string{"tcp", "udp"} {
		var wanted *api.PolicyRequest
		// A rule with no ports would open all of them.
		if len(portTexts(ports[protocol])) > 0 && len(sources.ids) > 0 && len(destinations.ids) > 0 && (len(spec.Protocols) == 0 || slices.Contains(spec.Protocols, protocol)) {
			name := spec.Name + " " + strings.ToUpper(protocol)
			wanted = &api.PolicyRequest{Name: name, Description: spec.Description, Enabled: true, Rules: []api.Rule{{
				Name: name, Enabled: true, Action: "accept", Protocol: protocol, Bidirectional: spec.Bidirectional,
				Sources: sources.ids, Destinations: destinations.ids, Ports: portTexts(slices.Concat(ports[protocol], spec.Ports)),
			}}}
		}
		if err := putPolicy(ctx, client, m, protocol, wanted, stamp[nbv1.NBPolicy](in.Installation)); err != nil {
			return err
		}
	}
	return cmp.Or(sources.missing, destinations.missing)
}

// covers keeps a policy that was generated for one resource from taking in another whose names join up alike.
func covers(policy *nbv1.NBPolicy, resource *nbv1.NBResource) bool {
	return resource.DeletionTimestamp == nil &&
		(slices.Contains(commaList(resource.Spec.PolicyName), policy.Name) || policy.Annotations[generatedBy] == provision.OwnKey(resource))
}

func groupsNamed(ctx context.Context, client *api.Client, field string, names []string) (found resolved, err error) {
	for i, name := range names {
		group, err := client.GroupNamed(ctx, name)
		if err != nil {
			return found, err
		}
		found.add(group, fmt.Sprintf("%s[%d]", field, i), name)
	}
	return found, nil
}

func portTexts(ports []int32) (texts api.IDs) {
	for _, port := range ports {
		if port > 0 && port <= 65535 {
			texts = append(texts, strconv.Itoa(int(port)))
		}
	}
	return texts
}

// putPolicy makes one protocol's policy what is wanted, or deletes it for nil.
func putPolicy(ctx context.Context, client *api.Client, m *policyMember, protocol string, wanted *api.PolicyRequest, stamp string) error {
	id, marker := &m.Status.TCPPolicyID, Marker(m.Object)+"["+protocol+"]"
	if protocol == "udp" {
		id = &m.Status.UDPPolicyID
	}
	found, err := client.Policies().Find(ctx, *id, func(policy *api.Policy) bool { return strings.Contains(policy.Description, marker) })
	if err != nil {
		return err
	}
	*id = ""
	if found != nil {
		*id = found.ID
		found.Description = strings.TrimSuffix(strings.TrimSuffix(found.Description, marker), " ")
		// While the cluster cannot be identified, the policy keeps the stamp that it has.
		stamp = cmp.Or(stamp, finalStamp.FindString(found.Description))
		found.Description = strings.TrimSuffix(found.Description, stamp)
	}
	marker = strings.TrimSpace(stamp + " " + marker)
	switch {
	case wanted == nil && found == nil, wanted != nil && found != nil && samePolicy(&found.PolicyRequest, wanted):
		return nil
	case wanted == nil:
		err = client.Policies().Delete(ctx, found.ID)
		if err == nil {
			*id = ""
		}
	case found == nil:
		wanted.Description = strings.TrimSpace(wanted.Description + " " + marker)
		found, err = client.Policies().Create(ctx, *wanted)
		if err == nil {
			*id = found.ID
		}
	default:
		wanted.Description, wanted.PostureChecks = strings.TrimSpace(wanted.Description+" "+marker), found.PostureChecks
		err = client.Policies().Replace(ctx, found.ID, *wanted)
	}
	if err == nil {
		m.Status.LastUpdatedAt = new(metav1.Now().Rfc3339Copy())
	}
	return err
}

func samePolicy(found, wanted *api.PolicyRequest) bool {
	if found.Name != wanted.Name || strings.TrimSpace(found.Description) != strings.TrimSpace(wanted.Description) || !found.Enabled || len(found.Rules) != 1 {
		return false
	}
	is, want := found.Rules[0], wanted.Rules[0]
	return is.Enabled && is.Action == want.Action && is.Protocol == want.Protocol && is.Bidirectional == want.Bidirectional &&
		is.Sources.Equal(want.Sources) && is.Destinations.Equal(want.Destinations) && is.Ports.Equal(want.Ports) && len(is.PortRanges) == 0
}

// DeleteNBPolicy deletes both policies.
func DeleteNBPolicy(ctx context.Context, r *provision.Request[nbv1.NBPolicy, nbv1.NBPolicyStatus], in Inputs) error {
	if len(r.Orphans) > 0 {
		return DeleteOrphans(ctx, in.Settings.API, r.Orphans)
	}
	m := r.Only()
	err := putPolicy(ctx, in.Settings.API, m, "tcp", nil, "")
	if err == nil {
		err = putPolicy(ctx, in.Settings.API, m, "udp", nil, "")
	}
	return concludeDelete(r, err, older(&m.Status.Conditions))
}
