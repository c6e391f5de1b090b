package routing

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

// IsFraming reports whether a header says where a message ends, which no setting may change.
func IsFraming(name string) bool {
	return strings.EqualFold(name, "Content-Length") || strings.EqualFold(name, "Transfer-Encoding")
}

// HeaderText keeps a user's text from ending a header's line.
func HeaderText(text string) string {
	if httpguts.ValidHeaderFieldValue(text) {
		return text
	}
	return Text(text).Expand(nil)
}

// IsHopByHop is true of the headers that always describe one connection.
func IsHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}
