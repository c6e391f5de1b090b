package balance

import (
	"cmp"
	"crypto/md5" //nolint:gosec // ingress-nginx's cookies hold it, and it guards nothing.
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"sync"
)

// pointsPerMember is how often each endpoint stands on ingress-nginx's ring.
const pointsPerMember = 160

// nginxIndex finds members as ingress-nginx does. Each part is built when it is first needed.
type nginxIndex struct {
	once sync.Once
	ring []point
	// byDigest has a map[string]*Member for each name that the pool's backends have.
	byDigest sync.Map
}

type point struct{ hash, member uint32 }

// OnNginxRing returns the member that ingress-nginx's consistent hashing gives a key, or nil if there is none.
func (p *Pool) OnNginxRing(key string) *Member {
	v := p.view.Load()
	if v == nil || len(v.members) == 0 {
		return nil
	}
	v.nginx.once.Do(func() { v.nginx.ring = newRing(v.members) })
	ring := v.nginx.ring
	hash := crc32.ChecksumIEEE([]byte(key))
	at, _ := slices.BinarySearchFunc(ring, hash, func(p point, hash uint32) int { return cmp.Compare(p.hash, hash) })
	return v.members[ring[at%len(ring)].member]
}

// newRing gives each member a chain of points: the checksum of its address and its previous point.
func newRing(members []*Member) []point {
	ring := make([]point, 0, len(members)*pointsPerMember)
	var previous [4]byte
	for i, member := range members {
		ofAddress := crc32.ChecksumIEEE([]byte(member.Address))
		hash := uint32(0)
		for range pointsPerMember {
			binary.LittleEndian.PutUint32(previous[:], hash)
			hash = crc32.Update(ofAddress, crc32.IEEETable, previous[:])
			ring = append(ring, point{hash: hash, member: uint32(i)})
		}
	}
	slices.SortStableFunc(ring, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	return ring
}

// NginxDigest is the form in which ingress-nginx's cookies name a backend or an endpoint.
func NginxDigest(text string) string {
	sum := md5.Sum([]byte(text)) //nolint:gosec // As above.
	return hex.EncodeToString(sum[:])
}

// WithNginxDigest returns the member that a persistent cookie of the named backend leads to, or nil.
func (p *Pool) WithNginxDigest(backend, digest string) *Member {
	v := p.view.Load()
	if v == nil {
		return nil
	}
	stored, found := v.nginx.byDigest.Load(backend)
	members, _ := stored.(map[string]*Member)
	if !found {
		members = make(map[string]*Member, len(v.members))
		for _, member := range v.members {
			members[NginxDigest(backend+member.Address)] = member
		}
		v.nginx.byDigest.Store(backend, members)
	}
	return members[digest]
}
