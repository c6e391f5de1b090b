package netbird

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Several clusters may share an account, and even a --cluster-name. So beside its owner's
// Marker, what we create has a stamp of the cluster and the owner's kind. Only that is swept.

var (
	markedOwner = regexp.MustCompile(`\[signalbox ([0-9a-f-]{36})\]`)
	finalStamp  = regexp.MustCompile(`\[by [0-9a-f]{12}\]$`)
)

// Installation tells this cluster's remote objects from those of others.
type Installation struct {
	Settings   *Settings
	Namespaces read.Reader[corev1.Namespace]
}

// stamp returns "" if the cluster cannot be identified.
func stamp[T any](in Installation) string {
	system, err := in.Namespaces.Get("", metav1.NamespaceSystem)
	if err != nil {
		return ""
	}
	return "[by " + Digest(fmt.Sprint(system.UID, "/", in.Settings.ClusterName, "/", reflect.TypeFor[T]().Name()), 12) + "]"
}

// Signature is the owner's Marker, after the stamp.
func Signature[T any, P interface {
	*T
	metav1.Object
}](in Installation, owner P) string {
	return strings.TrimSpace(stamp[T](in) + " " + Marker(owner))
}

// Stamped lists the objects of a collection that were made here for an owner of kind T. describe returns one's ID and its marked text.
func Stamped[T, O, W any](ctx context.Context, in Installation, collection api.Collection[O, W], describe func(*O) (id, text string)) (found []provision.Remote, err error) {
	own := stamp[T](in)
	if own == "" {
		return nil, nil
	}
	all, err := collection.List(ctx)
	for _, object := range all {
		id, text := describe(object)
		// Users write what comes before the stamp.
		if at := strings.LastIndex(text, "[by "); at >= 0 && strings.HasPrefix(text[at:], own) {
			if match := markedOwner.FindStringSubmatch(text[at:]); match != nil {
				found = append(found, provision.Remote{Owner: types.UID(match[1]), ID: collection.Path(id)})
			}
		}
	}
	return found, err
}

// DeleteOrphans deletes what the sweep has found.
func DeleteOrphans(ctx context.Context, client *api.Client, orphans []provision.Remote) error {
	for _, orphan := range orphans {
		if err := client.Delete(ctx, orphan.ID); err != nil {
			return err
		}
	}
	return nil
}

func keysOf[T any](ctx context.Context, in Installation) ([]provision.Remote, error) {
	return Stamped[T](ctx, in, in.Settings.API.SetupKeys(), func(key *api.SetupKey) (string, string) { return key.ID, key.Name })
}

func networksOf[T any](ctx context.Context, in Installation) ([]provision.Remote, error) {
	return Stamped[T](ctx, in, in.Settings.API.Networks(), func(network *api.Network) (string, string) { return network.ID, network.Description })
}

func resourcesOf[T any](ctx context.Context, in Installation) (found []provision.Remote, err error) {
	networks, err := in.Settings.API.Networks().List(ctx)
	for i := 0; err == nil && i < len(networks); i++ {
		var more []provision.Remote
		more, err = Stamped[T](ctx, in, in.Settings.API.Resources(networks[i].ID), func(r *api.Resource) (string, string) { return r.ID, r.Description })
		found = append(found, more...)
	}
	return found, err
}

// KeysOfSetupKeys is the sweep of SetupKeys.
func KeysOfSetupKeys(ctx context.Context, in Installation) ([]provision.Remote, error) {
	return keysOf[nbv1alpha1.SetupKey](ctx, in)
}

// NetworksOfRouters is the sweep of NetworkRouters.
func NetworksOfRouters(ctx context.Context, in Installation) ([]provision.Remote, error) {
	return networksOf[nbv1alpha1.NetworkRouter](ctx, in)
}

// ResourcesOfNetworkResources is the sweep of NetworkResources.
func ResourcesOfNetworkResources(ctx context.Context, in Installation) ([]provision.Remote, error) {
	return resourcesOf[nbv1alpha1.NetworkResource](ctx, in)
}

// ResourcesOfNBResources is the sweep of NBResources.
func ResourcesOfNBResources(ctx context.Context, in Installation) ([]provision.Remote, error) {
	return resourcesOf[nbv1.NBResource](ctx, in)
}

// PoliciesOfNBPolicies is the sweep of NBPolicies.
func PoliciesOfNBPolicies(ctx context.Context, in Installation) ([]provision.Remote, error) {
	return Stamped[nbv1.NBPolicy](ctx, in, in.Settings.API.Policies(), func(policy *api.Policy) (string, string) { return policy.ID, policy.Description })
}

// RemotesOfPeers is the sweep of NBRoutingPeers: their keys, and the networks that nothing else uses.
func RemotesOfPeers(ctx context.Context, in PeerInputs) ([]provision.Remote, error) {
	networks, err := networksOf[nbv1.NBRoutingPeer](ctx, in.Installation)
	if err == nil {
		networks, err = in.withoutUsedNetworks(ctx, networks)
	}
	if err != nil {
		return nil, err
	}
	keys, err := keysOf[nbv1.NBRoutingPeer](ctx, in.Installation)
	return append(keys, networks...), err
}

// withoutUsedNetworks spares those that others have found by name, in this cluster or another.
func (in PeerInputs) withoutUsedNetworks(ctx context.Context, remotes []provision.Remote) (unused []provision.Remote, err error) {
	client := in.Settings.API
	for _, remote := range remotes {
		if id := path.Base(remote.ID); remote.ID == client.Networks().Path(id) {
			if peers, err := in.Peers.Find(peersByNetwork, "", id); err != nil {
				return nil, err
			} else if len(peers) > 0 {
				continue
			}
			resources, resourcesErr := client.Resources(id).List(ctx)
			routers, err := client.Routers(id).List(ctx)
			if err = cmp.Or(resourcesErr, err); err != nil {
				return nil, err
			}
			if len(resources) > 0 || len(routers) > 1 {
				continue
			}
		}
		unused = append(unused, remote)
	}
	return unused, nil
}
