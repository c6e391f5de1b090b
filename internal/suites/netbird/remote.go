package netbird

import (
	"context"
	"net/netip"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

// routerOrigin names a router in an object's record.
const routerOrigin = "router"

// ensureRouter has a group's peers route for a network. A router that was there before is used and left as it is.
func ensureRouter[T, S any](ctx context.Context, r *provision.Request[T, S], client *api.Client, network, group string, id *string) error {
	wanted := api.RouterRequest{PeerGroups: api.IDs{group}, Metric: 9999, Masquerade: true, Enabled: true}
	routers := client.Routers(network)
	router, err := routers.Find(ctx, *id, func(router *api.Router) bool { return router.PeerGroups.Equal(wanted.PeerGroups) })
	switch {
	case err != nil:
		return err
	case router == nil:
		err = r.WillCreate(ctx, routerOrigin)
		if err == nil {
			router, err = routers.Create(ctx, wanted)
		}
		if err != nil {
			return err
		}
	case router.ID != *id:
		r.Found(routerOrigin)
	}
	*id = router.ID
	if r.Origin(routerOrigin) == provision.Adopted ||
		router.PeerGroups.Equal(wanted.PeerGroups) && router.Metric == wanted.Metric && router.Masquerade && router.Enabled {
		return nil
	}
	return routers.Replace(ctx, router.ID, wanted)
}

// putResource creates a resource, or corrects the one found.
func putResource(ctx context.Context, resources api.Collection[api.Resource, api.ResourceRequest], found *api.Resource, wanted api.ResourceRequest) (id string, err error) {
	wanted.Enabled = true
	if found == nil {
		created, err := resources.Create(ctx, wanted)
		if err != nil {
			return "", err
		}
		return created.ID, nil
	}
	if found.Name == wanted.Name && plainAddress(found.Address) == plainAddress(wanted.Address) && found.Enabled && found.Groups.Equal(wanted.Groups) {
		return found.ID, nil
	}
	return found.ID, resources.Replace(ctx, found.ID, wanted)
}

// plainAddress undoes the server's spelling, in which 10.0.0.1 is 10.0.0.1/32.
func plainAddress(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.String()
	}
	prefix, err := netip.ParsePrefix(address)
	switch {
	case err != nil:
		return strings.ToLower(address)
	case prefix.IsSingleIP():
		return prefix.Addr().String()
	}
	return prefix.Masked().String()
}
