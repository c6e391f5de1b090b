package hostkeeper

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

const (
	annotation = "signalbox.dev/host-owners"
	// leaseCount is part of the stored format. One Lease holds about 5,000 hosts.
	leaseCount = 8
)

type hostID struct {
	scope routing.Scope
	host  string
}

func idOf(record routetable.HostRecord) hostID { return hostID{record.Scope, record.Host} }

// lease is the hosts that one Lease stores.
type lease struct {
	name types.NamespacedName
	// unsettled is true if the Lease may say something else than decided does.
	unsettled atomic.Bool
	// lastRead is the annotation as this replica last read or wrote it.
	lastRead string

	mu      sync.Mutex
	decided map[hostID]routetable.HostRecord
}

func newLeases(election types.NamespacedName) (leases []*lease) {
	if election.Namespace == "" {
		return nil
	}
	for i := range leaseCount {
		name := types.NamespacedName{Namespace: election.Namespace, Name: election.Name + "-hosts-" + strconv.Itoa(i)}
		leases = append(leases, &lease{name: name, decided: map[hostID]routetable.HostRecord{}})
	}
	return leases
}

func leaseIndex(host string) uint32 { return crc32.ChecksumIEEE([]byte(host)) % leaseCount }

func (l *lease) set(record routetable.HostRecord) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if record.Namespace == "" {
		delete(l.decided, idOf(record))
	} else {
		l.decided[idOf(record)] = record
	}
	l.unsettled.Store(true)
}

func (l *lease) records() []routetable.HostRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.decided))
}

type storedRecord struct {
	routetable.HostRecord
	seenBefore bool
}

// disagreements lists the stored records that are news to this replica, or that name another owner than it does.
func (l *lease) disagreements(stored string) (records []storedRecord) {
	seen := map[routetable.HostRecord]bool{}
	for _, record := range decode(l.lastRead) {
		seen[record] = true
	}
	decided := map[hostID]routetable.HostRecord{}
	for _, record := range l.records() {
		decided[idOf(record)] = record
	}
	for _, record := range decode(stored) {
		own := decided[idOf(record)]
		if own.Namespace != record.Namespace || !seen[record] && own != record {
			records = append(records, storedRecord{record, seen[record]})
		}
	}
	return records
}

// get returns a Lease without a resourceVersion if there is none.
func (l *lease) get(ctx context.Context, api client.Client) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object := &coordinationv1.Lease{}
	err := api.Get(ctx, l.name, object)
	object.Namespace, object.Name = l.name.Namespace, l.name.Name
	return object, client.IgnoreNotFound(err)
}

// put fails if the Lease has changed since get.
func (l *lease) put(ctx context.Context, api client.Client, object *coordinationv1.Lease, text string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, annotation, text)
	if object.ResourceVersion == "" {
		return api.Create(ctx, object)
	}
	return api.Update(ctx, object)
}
