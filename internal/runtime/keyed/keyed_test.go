package keyed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type entry struct{ key, version int }

func (e entry) Key() int { return e.key }

// collidingKeys returns pairs of keys that share a hash.
func collidingKeys(pairs int) (keys []int) {
	seen := map[uint32]int{}
	for key := 1; len(keys) < 2*pairs; key++ {
		if other, taken := seen[hashOf(key)]; taken {
			keys = append(keys, other, key)
		}
		seen[hashOf(key)] = key
	}
	return keys
}

func TestItAgreesWithAGoMapWhenHashesCollide(t *testing.T) {
	var m Map[int, entry]
	keys, want, random := collidingKeys(2), map[int]entry{}, rand.New(rand.NewPCG(1, 2))
	for version := range 1000 {
		if key := keys[random.IntN(len(keys))]; random.IntN(2) == 0 {
			m.Delete(key)
			delete(want, key)
		} else {
			want[key] = entry{key, version}
			m.Put(want[key])
		}
		for _, key := range keys {
			require.Equal(t, want[key], m.Get(key))
		}
		require.ElementsMatch(t, slices.Collect(maps.Values(want)), slices.Collect(m.Values()))
	}
}
