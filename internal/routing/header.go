package routing

import (
	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// IsFraming reports whether a header says where a message ends, which no setting may change.
func IsFraming(name string) bool { return message.ClassOf(name)&message.Framing != 0 }

// HeaderText keeps a user's text from ending a header's line.
func HeaderText(text string) string {
	if httpguts.ValidHeaderFieldValue(text) {
		return text
	}
	return Text(text).Expand(nil)
}

// IsHopByHop is true of the headers that always describe one connection.
func IsHopByHop(name string) bool { return message.ClassOf(name)&message.HopByHop != 0 }
