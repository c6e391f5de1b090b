//go:build !unix

package upstream

import "net"

func quietCheck(raw net.Conn) func() bool { return quietByReading(raw) }
