package netbird

import (
	"context"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

const (
	// seenPeer is followed, in an object's record, by the ID of a routing peer.
	seenPeer = "peer/"
	// longestPodStem is how much of a pod's name Kubernetes keeps before the random part.
	longestPodStem = 58
)

// keepPeers puts a Deployment's peers back into their group. Any machine can give itself
// a pod's name, so only those that an earlier pass has seen in the group count.
func keepPeers[T, S any](ctx context.Context, r *provision.Request[T, S], client *api.Client, group, deployment string) error {
	stem := (deployment + "-")[:min(len(deployment)+1, longestPodStem)]
	members, err := client.PeersIn(ctx, group)
	if err != nil {
		return err
	}
	for _, peer := range members {
		if strings.HasPrefix(peer.Name, stem) && r.Origin(seenPeer+peer.ID) != provision.Created {
			if err := r.WillCreate(ctx, seenPeer+peer.ID); err != nil {
				return err
			}
		}
	}
	var strays api.IDs
	for _, id := range r.Created(seenPeer) {
		if slices.ContainsFunc(members, func(peer api.Peer) bool { return peer.ID == id }) {
			continue
		}
		switch peer, err := client.Peers().Get(ctx, id); {
		case err != nil:
			return err
		case peer == nil || !strings.HasPrefix(peer.Name, stem):
			r.Forget(seenPeer + id)
		default:
			strays = append(strays, id)
		}
	}
	return addPeers(ctx, client, group, strays)
}

func addPeers(ctx context.Context, client *api.Client, id string, peers api.IDs) error {
	if len(peers) == 0 {
		return nil
	}
	group, err := client.Groups().Get(ctx, id)
	if group == nil {
		return err
	}
	group.Peers = append(group.Peers, peers...)
	return client.Groups().Replace(ctx, id, group.GroupRequest)
}
