package limit

import (
	"errors"
	"net"
	"strings"
)

var errLongReply = errors.New("the reply is not one that Redis gives to this command")

// shortReplies keeps a server that a tenant names from using up the proxy's memory: the
// client allocates whatever length a reply announces. Real replies here are a few numbers.
type shortReplies struct {
	net.Conn
	// left is what the server may still send before the next command.
	left int
	// digits counts those of a length, and is zero outside one.
	digits int
}

func (c *shortReplies) Write(p []byte) (int, error) {
	c.left = 8 << 10
	return c.Conn.Write(p)
}

// lengthMarkers start the types of reply that announce a length.
const lengthMarkers = "*$%~=!>|"

func (c *shortReplies) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for _, b := range p[:n] {
		isDigit := b >= '0' && b <= '9'
		switch {
		case strings.IndexByte(lengthMarkers, b) >= 0:
			c.digits = 1
		case c.digits > 0 && isDigit:
			c.digits++
		case c.digits > 0 && b == '+':
			// A sign may come before the digits.
		default:
			c.digits = 0
		}
		c.left--
		if c.left < 0 || c.digits > 3 {
			return 0, errLongReply
		}
	}
	return n, err
}
