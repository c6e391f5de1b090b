package message

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
)

func lines(h *Header) (all []string) {
	for _, f := range h.Fields() {
		all = append(all, f.Name+": "+f.Value)
	}
	return all
}

func TestOrderAndSpellingSurviveEdits(t *testing.T) {
	h := NewHeader("b", "1", "SOAPAction", "2", "B", "3", "x_user", "4", "last", "5")
	assert.Equal(t, []any{"1, 3", 2, true}, []any{h.Joined("B"), h.Count("b"), h.Has("soapaction")})
	h.Set("B", "new")
	h.DelAlike("X-User")
	h.Add("Added", "a\r\nInjected: 1")
	h.Add("bad name", "x")
	assert.Equal(t, []string{"B: new", "SOAPAction: 2", "last: 5", "Added: a  Injected: 1"}, lines(h))
}

func TestConnectionNamesItsOwnFields(t *testing.T) {
	h := NewHeader("connection", "x-hop, X-Kept", "X-HOP", "1", "x-kept", "2", "TE", "gzip", "Accept", "3")
	h.DelHopByHop("X-Kept")
	assert.Equal(t, []string{"x-kept: 2", "Accept: 3"}, lines(h))
	assert.False(t, h.HasClass(HopByHop))
}

func TestValidityIsThatOfTheStandardLibrary(t *testing.T) {
	for c := range 256 {
		for at := range 20 {
			text := []byte("abcdefgh-jkl\xe9nopqrst")
			text[at] = byte(c)
			require.Equal(t, httpguts.ValidHeaderFieldValue(string(text)), IsValue(string(text)), "%q", text)
		}
		name := "A" + string([]byte{byte(c)})
		require.Equal(t, httpguts.ValidHeaderFieldName(name), NewHeader().TryAdd(name, ""), "%q", name)
	}
}

func TestRandomEditsAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"A", "a", "Aa", "Content-Length", "content-length", "X-Real-IP", "X-Real-Ip", "Te", "X-Rear-Ip"}
	h, want := NewHeader(), http.Header{}
	for i := range 5000 {
		name, value := names[random.IntN(len(names))], strconv.Itoa(i)
		switch random.IntN(3) {
		case 0:
			h.Add(name, value)
			want.Add(name, value)
		case 1:
			h.Set(name, value)
			want.Set(name, value)
		default:
			h.Del(name)
			want.Del(name)
		}
		require.Equal(t, want, h.Map())
		require.Equal(t, want.Values(name), h.Values(name))
		require.Equal(t, want["Content-Length"] != nil, h.HasClass(Framing))
	}
}

func TestOnlyCopiesOutliveTheArena(t *testing.T) {
	var arena Arena
	h := NewHeader(arena.Keep([]byte("Name")), arena.Keep([]byte("value")))
	clone, converted := h.Clone(), h.Map()
	arena.Reset()
	assert.Equal(t, []string{"####: #####"}, lines(h))
	assert.Equal(t, []string{"Name: value"}, lines(clone))
	assert.Equal(t, http.Header{"Name": {"value"}}, converted)
}
