package netbird

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

const (
	peerKeyField    = "setupKey"
	createdBy       = "Created by Signalbox "
	defaultReplicas = int32(3)
	nameLabel       = "app.kubernetes.io/name"
	instanceLabel   = "app.kubernetes.io/instance"
)

type peerRequest = provision.Request[nbv1.NBRoutingPeer, nbv1.NBRoutingPeerStatus]

// PeerInputs is what an NBRoutingPeer's functions read.
type PeerInputs struct {
	Installation Installation
	Settings     *Settings
	Groups       read.Children[nbv1.NBGroup]
	Peers        read.Reader[nbv1.NBRoutingPeer]
	Secrets      SecretInputs
	Deployments  read.Children[appsv1.Deployment]
}

// PeerChildren is what an NBRoutingPeer gets.
type PeerChildren struct {
	Group      *nbv1.NBGroup
	Secret     *corev1.Secret
	Deployment *appsv1.Deployment
}

var peersByNetwork = &read.Index[nbv1.NBRoutingPeer]{Keys: func(peer *nbv1.NBRoutingPeer) []string { return []string{peer.Status.NetworkID} }}

func (s *Settings) networkName(namespace string) string {
	if s.NamespacedNetworks {
		return s.ClusterName + "-" + namespace
	}
	return s.ClusterName
}

// EnsureNBRoutingPeer keeps a network, its router, and the pods that route.
func EnsureNBRoutingPeer(ctx context.Context, r *provision.Request[nbv1.NBRoutingPeer, nbv1.NBRoutingPeerStatus], in PeerInputs) (made PeerChildren, err error) {
	m, s := r.Only(), in.Settings
	defer func() { err = Conclude(r, err, older(&m.Status.Conditions)) }()
	peer, name := m.Object, s.networkName(m.Object.Namespace)
	plain, err := in.Secrets.stored(peer, peer.Name, peerKeyField)
	if err != nil {
		return made, err
	}
	if err := in.ensureNetwork(ctx, r, name); err != nil {
		return made, err
	}
	made.Group = &nbv1.NBGroup{ObjectMeta: metav1.ObjectMeta{Name: peer.Name, Labels: s.DefaultLabels}, Spec: nbv1.NBGroupSpec{Name: name}}
	group, err := in.Groups.Get(peer.Namespace, peer.Name)
	if err != nil || group.Status.GroupID == "" {
		return made, provision.Wait(0, "the NBGroup %s", peer.Name)
	}
	made.Group.Spec = group.Spec // It cannot change.

	plain, err = keyring{s.API, peer, &m.Status.SetupKeyID}.ensure(ctx, r, plain, api.SetupKeyRequest{
		Name: name + " " + Signature(in.Installation, peer), Ephemeral: true, AutoGroups: api.IDs{group.Status.GroupID},
	}, nil)
	made.Secret = secretOf(peer.Name, peerKeyField, plain, s.DefaultLabels)
	if err != nil {
		return made, err
	}
	made.Deployment = s.peerDeployment(peer)
	// A router that peers share goes with the one that made it, and this read has the others make it again.
	if _, err := in.Peers.Find(peersByNetwork, "", m.Status.NetworkID); err != nil {
		return made, err
	}
	s.Networks.Lock()
	defer s.Networks.Unlock()
	if err := ensureRouter(ctx, r, s.API, m.Status.NetworkID, group.Status.GroupID, &m.Status.RouterID); err != nil {
		return made, err
	}
	if err := keepPeers(ctx, r, s.API, group.Status.GroupID, peer.Name); err != nil {
		return made, err
	}
	running, _ := in.Deployments.Get(peer.Namespace, peer.Name)
	if refused := podsRefused(running); refused != nil {
		return made, provision.Terminal(*refused)
	}
	return made, nil
}

func (in PeerInputs) ensureNetwork(ctx context.Context, r *peerRequest, name string) error {
	m, networks := r.Only(), in.Settings.API.Networks()
	in.Settings.Networks.Lock()
	defer in.Settings.Networks.Unlock()
	network, err := networks.Find(ctx, m.Status.NetworkID, func(network *api.Network) bool { return network.Name == name || Marked(network.Description, m.Object) })
	if err == nil && network == nil {
		network, err = networks.Create(ctx, api.NetworkRequest{Name: name, Description: createdBy + Signature(in.Installation, m.Object)})
	}
	if err == nil && network.ID != m.Status.NetworkID {
		m.Status.NetworkID, m.Status.RouterID = network.ID, ""
	}
	return err
}

func (s *Settings) peerDeployment(peer *nbv1.NBRoutingPeer) *appsv1.Deployment {
	spec, selector := peer.Spec, map[string]string{nameLabel: "netbird-router"}
	labels := merged(s.DefaultLabels, spec.Labels, selector)
	client := s.plainClient(secretKey(peer.Name, peerKeyField), "")
	client.Resources, client.VolumeMounts, client.SecurityContext.Privileged = spec.Resources, spec.VolumeMounts, spec.Privileged
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: peer.Name, Labels: labels, Annotations: spec.Annotations},
		Spec: appsv1.DeploymentSpec{
			Replicas: cmp.Or(spec.Replicas, new(defaultReplicas)), Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: spec.Annotations},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{client}, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, Volumes: spec.Volumes},
			},
		},
	}
}

// DeleteNBRoutingPeer deletes the keys and the router, and the network if we created it and no other peer uses it.
func DeleteNBRoutingPeer(ctx context.Context, r *provision.Request[nbv1.NBRoutingPeer, nbv1.NBRoutingPeerStatus], in PeerInputs) (err error) {
	m, s := r.Only(), in.Settings
	if len(r.Orphans) > 0 {
		s.Networks.Lock()
		defer s.Networks.Unlock()
		unused, err := in.withoutUsedNetworks(ctx, r.Orphans)
		return cmp.Or(err, DeleteOrphans(ctx, s.API, unused))
	}
	defer func() { err = concludeDelete(r, err, older(&m.Status.Conditions)) }()
	if err := (keyring{s.API, m.Object, &m.Status.SetupKeyID}).deleteAll(ctx); err != nil {
		return err
	}
	s.Networks.Lock()
	defer s.Networks.Unlock()
	network, err := s.API.Networks().Find(ctx, m.Status.NetworkID, func(network *api.Network) bool { return Marked(network.Description, m.Object) })
	if network == nil {
		return err
	}
	if err := in.deleteRouter(ctx, r, network.ID); err != nil || !Marked(network.Description, m.Object) {
		return err
	}
	peers, err := in.Peers.Find(peersByNetwork, "", network.ID)
	if err != nil {
		return err
	}
	if heir := slices.IndexFunc(peers, func(peer *nbv1.NBRoutingPeer) bool { return peer.UID != m.Object.UID && peer.DeletionTimestamp == nil }); heir >= 0 {
		return s.API.Networks().Replace(ctx, network.ID, api.NetworkRequest{Name: network.Name, Description: createdBy + Signature(in.Installation, peers[heir])})
	}
	return s.API.Networks().Delete(ctx, network.ID)
}

func (in PeerInputs) deleteRouter(ctx context.Context, r *peerRequest, network string) error {
	m, routers := r.Only(), in.Settings.API.Routers(network)
	switch r.Origin(routerOrigin) {
	case provision.Adopted:
		return nil
	case provision.Unknown:
		return routers.Delete(ctx, m.Status.RouterID)
	}
	group, err := in.Groups.Get(m.Object.Namespace, m.Object.Name)
	if err != nil && !errors.Is(err, read.ErrNotFound) {
		return err
	}
	router, err := routers.Find(ctx, m.Status.RouterID, func(router *api.Router) bool {
		return group != nil && router.PeerGroups.Equal(api.IDs{group.Status.GroupID})
	})
	if router == nil {
		return err
	}
	return routers.Delete(ctx, router.ID)
}
