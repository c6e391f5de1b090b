package exchange

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// The proxy names itself in the header of RFC 8586, to notice a request that comes back.
const (
	loopHeader = "Cdn-Loop"
	loopName   = "signalbox"
)

// MaxRounds is how often a request may have been through a Signalbox before it is refused.
const MaxRounds = 5

// CountRounds reads how often the request has been through a Signalbox before.
func (x *Exchange) CountRounds() {
	x.Rounds = roundsIn(x.Header)
	// An endpoint that is the proxy's own address leaves no mark, but shows as the peer.
	if x.Rounds == 0 && x.Conn.FromOwnAddress {
		x.Rounds = 1
	}
}

func roundsIn(header *message.Header) (rounds int) {
	for line := range header.Each(loopHeader) {
		for entry := range strings.SplitSeq(line, ",") {
			if strings.TrimSpace(entry) == loopName {
				rounds++
			}
		}
	}
	return rounds
}

// MayLoop is true once a request has come back so often that sending it twice would multiply a loop.
func (x *Exchange) MayLoop() bool { return x.Rounds > 1 }

// MarkRound counts this round in the header of a request that could lead back to the proxy. It undoes what any step did to the count.
func (x *Exchange) MarkRound(header *message.Header) {
	missing := x.Rounds + 1 - roundsIn(header)
	if missing <= 0 {
		return
	}
	entries := slices.Concat(header.Values(loopHeader), slices.Repeat([]string{loopName}, missing))
	header.Set(loopHeader, strings.Join(entries, ", "))
}
