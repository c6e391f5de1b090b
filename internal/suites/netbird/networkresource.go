package netbird

import (
	"cmp"
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	recordTTL = 300
	// intendedRecord is followed by a record's name and content, from before its create call until its ID is safe.
	intendedRecord = "record/"
	// recordOrigin is Adopted for an identical record that was there before.
	recordOrigin = "record"
)

// NetworkResourceInputs is what EnsureNetworkResource reads.
type NetworkResourceInputs struct {
	Installation Installation
	Settings     *Settings
	Groups       GroupInputs
	Services     read.Reader[corev1.Service]
	Routers      read.Reader[nbv1alpha1.NetworkRouter]
}

// exposure is one pass over a NetworkResource.
type exposure struct {
	*provision.Request[nbv1alpha1.NetworkResource, nbv1alpha1.NetworkResourceStatus]
	client *api.Client
	object *nbv1alpha1.NetworkResource
	status *nbv1alpha1.NetworkResourceStatus
}

// EnsureNetworkResource keeps a resource and a DNS record for the Service's address.
func EnsureNetworkResource(ctx context.Context, r *provision.Request[nbv1alpha1.NetworkResource, nbv1alpha1.NetworkResourceStatus], in NetworkResourceInputs) (provision.None, error) {
	e := exposure{r, in.Settings.API, r.Only().Object, &r.Only().Status}
	return provision.None{}, Conclude(r, e.ensure(ctx, in), newer(&e.status.Progress, e.object))
}

// ClusterAddress returns the address of a Service that a NetworkResource can stand for.
func ClusterAddress(service *corev1.Service) (netip.Addr, bool) {
	if service == nil || service.Spec.Type != corev1.ServiceTypeClusterIP {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	return address, err == nil
}

func (e exposure) ensure(ctx context.Context, in NetworkResourceInputs) error {
	spec := e.object.Spec
	service, serviceErr := in.Services.Get(e.object.Namespace, spec.ServiceRef.Name)
	router, routerErr := in.Routers.Get(spec.NetworkRouterRef.Namespace, spec.NetworkRouterRef.Name)
	for _, err := range []error{serviceErr, routerErr} {
		if err != nil && !errors.Is(err, read.ErrNotFound) {
			return err
		}
	}
	address, ok := ClusterAddress(service)
	switch {
	case !ok:
		// Its address may be given to another Service.
		return cmp.Or(e.withdraw(ctx), provision.Terminal(report.Refusef(reasonDependency, "spec.serviceRef", "there is no ClusterIP Service %q with an address", spec.ServiceRef.Name).
			Fix("create it, or correct the name")))
	case router == nil && !in.Settings.Watched.Has(spec.NetworkRouterRef.Namespace):
		return provision.Terminal(report.Refusef(reasonDependency, "spec.networkRouterRef", "the namespace %s is not watched, so what NetBird has for this object stays as it is", spec.NetworkRouterRef.Namespace).
			Fix("add it to --watch-namespace"))
	case router == nil || router.DeletionTimestamp != nil:
		return cmp.Or(e.withdraw(ctx), provision.Terminal(report.Refusef(reasonDependency, "spec.networkRouterRef", "there is no NetworkRouter %s/%s", spec.NetworkRouterRef.Namespace, spec.NetworkRouterRef.Name).
			Fix("create it")))
	case router.Status.NetworkID == "" || router.Status.RoutingPeerID == "":
		return provision.Wait(0, "the NetworkRouter %s", router.Name)
	}
	groups, err := in.Groups.resolve(ctx, e.object.Namespace, "spec.groups", spec.Groups)
	if err != nil {
		return err
	}
	if err := e.move(ctx, &e.status.NetworkID, router.Status.NetworkID, e.deleteResource); err != nil {
		return err
	}
	found, err := e.findResource(ctx)
	if err != nil {
		return err
	}
	e.status.ResourceID, err = putResource(ctx, e.client.Resources(e.status.NetworkID), found, api.ResourceRequest{
		Name: string(e.object.UID), Description: service.Name + "/" + service.Namespace + " " + Signature(in.Installation, e.object),
		Address: address.String(), Groups: groups.ids,
	})
	if err != nil {
		return err
	}

	zone, err := zoneOf(ctx, e.client, router)
	if err != nil {
		return err
	}
	if err := e.move(ctx, &e.status.DNSZoneID, zone.ID, e.deleteRecord); err != nil {
		return err
	}
	record := api.RecordRequest{Name: service.Name + "." + service.Namespace + "." + zone.Domain, Type: "A", Content: address.String(), TTL: recordTTL}
	if address.Is6() {
		record.Type = "AAAA"
	}
	return cmp.Or(e.ensureRecord(ctx, record), groups.missing)
}

// move empties the old network or zone, and saves the new one before anything is created there.
func (e exposure) move(ctx context.Context, from *string, to string, empty func(context.Context) error) error {
	if *from == to {
		return nil
	}
	if err := empty(ctx); err != nil {
		return err
	}
	*from = to
	return e.Save(ctx)
}

func (e exposure) findResource(ctx context.Context) (*api.Resource, error) {
	if e.status.NetworkID == "" {
		return nil, nil
	}
	return e.client.Resources(e.status.NetworkID).Find(ctx, e.status.ResourceID, func(resource *api.Resource) bool { return resource.Name == string(e.object.UID) })
}

func (e exposure) deleteResource(ctx context.Context) error {
	found, err := e.findResource(ctx)
	if found != nil {
		err = e.client.Resources(e.status.NetworkID).Delete(ctx, found.ID)
	}
	if err == nil {
		e.status.NetworkID, e.status.ResourceID = "", ""
	}
	return err
}

func intentOf(record api.RecordRequest) string {
	return intendedRecord + record.Name + "/" + record.Content
}

// findRecord returns ours, or else one that is the same as the wanted.
func (e exposure) findRecord(ctx context.Context, wanted api.RecordRequest) (*api.Record, error) {
	if e.status.DNSZoneID == "" {
		return nil, nil
	}
	return e.client.Records(e.status.DNSZoneID).Find(ctx, e.status.DNSRecordID, func(record *api.Record) bool {
		return e.Origin(intentOf(record.RecordRequest)) == provision.Created || intentOf(record.RecordRequest) == intentOf(wanted)
	})
}

func (e exposure) ensureRecord(ctx context.Context, wanted api.RecordRequest) error {
	records := e.client.Records(e.status.DNSZoneID)
	record, err := e.findRecord(ctx, wanted)
	if err != nil {
		return err
	}
	if record != nil && record.ID != e.status.DNSRecordID && e.Origin(intentOf(record.RecordRequest)) != provision.Created {
		e.Found(recordOrigin)
	}
	if record == nil || e.Origin(recordOrigin) == provision.Adopted && intentOf(record.RecordRequest) != intentOf(wanted) {
		e.status.DNSRecordID = ""
		e.Forget(recordOrigin)
		err = e.WillCreate(ctx, intentOf(wanted))
		if err == nil {
			record, err = records.Create(ctx, wanted)
		}
		if api.NoEffect(err) {
			e.Forget(intentOf(wanted))
		}
		if err != nil {
			return err
		}
	}
	e.status.DNSRecordID = record.ID
	if err := e.Save(ctx); err != nil {
		return err
	}
	e.forgetIntents()
	if record.RecordRequest == wanted || e.Origin(recordOrigin) == provision.Adopted {
		return nil
	}
	return records.Replace(ctx, record.ID, wanted)
}

func (e exposure) forgetIntents() {
	for _, intent := range e.Created(intendedRecord) {
		e.Forget(intendedRecord + intent)
	}
}

func (e exposure) deleteRecord(ctx context.Context) error {
	record, err := e.findRecord(ctx, api.RecordRequest{})
	if record != nil && e.Origin(recordOrigin) != provision.Adopted {
		err = e.client.Records(e.status.DNSZoneID).Delete(ctx, record.ID)
	}
	if err == nil {
		e.status.DNSZoneID, e.status.DNSRecordID = "", ""
		e.Forget(recordOrigin)
		e.forgetIntents()
	}
	return err
}

func (e exposure) withdraw(ctx context.Context) error {
	if err := e.deleteRecord(ctx); err != nil {
		return err
	}
	return e.deleteResource(ctx)
}

// DeleteNetworkResource deletes the record and the resource.
func DeleteNetworkResource(ctx context.Context, r *provision.Request[nbv1alpha1.NetworkResource, nbv1alpha1.NetworkResourceStatus], in Inputs) error {
	if len(r.Orphans) > 0 {
		return DeleteOrphans(ctx, in.Settings.API, r.Orphans)
	}
	e := exposure{r, in.Settings.API, r.Only().Object, &r.Only().Status}
	return concludeDelete(r, e.withdraw(ctx), newer(&e.status.Progress, e.object))
}
