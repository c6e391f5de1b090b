package hostkeeper

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

func TestTheStoredFormat(t *testing.T) {
	const text = "*.shop.test shop deep\n" +
		"a.shop.test shop inherited\n" +
		"web.shop.svc shop cluster-local until=2026-01-02T03:04:05Z\n"
	records := []routetable.HostRecord{
		{Host: "*.shop.test", Namespace: "shop", Deep: true},
		{Host: "a.shop.test", Namespace: "shop", Inherited: true},
		{Scope: routing.ClusterLocal, Host: "web.shop.svc", Namespace: "shop", HeldUntil: 1767323045},
	}
	assert.Equal(t, records, decode(text+"\nalone\n"))
	encoded, _ := encode(append(records, routetable.HostRecord{Host: "x other\nbank.test", Namespace: "other"}))
	assert.Equal(t, text, encoded)
	assert.EqualValues(t, 0, leaseIndex("shop.test"))
}

func TestOneNamespaceCannotPushOutAnother(t *testing.T) {
	small := routetable.HostRecord{Host: "z.test", Namespace: "small"}
	records := []routetable.HostRecord{small}
	for i := range 20_000 {
		records = append(records,
			routetable.HostRecord{Host: fmt.Sprint("a", i, ".test"), Namespace: "large"},
			routetable.HostRecord{Host: fmt.Sprint("b", i, ".test"), Namespace: "small", Inherited: true})
	}
	text, leftOut := encode(records)
	assert.LessOrEqual(t, len(text), maxBytes)
	assert.Positive(t, leftOut)
	assert.Contains(t, text, line(small))
}
