// Command dns stands in for the conformance suite's CoreDNS image. It answers
// every well-formed query on port 53 with no records, and forwards nothing.
package main

import (
	"log"
	"net"

	"golang.org/x/net/dns/dnsmessage"
)

func main() {
	conn, err := net.ListenPacket("udp", ":53")
	if err != nil {
		log.Fatal(err)
	}
	buffer := make([]byte, 4096)
	for {
		n, client, err := conn.ReadFrom(buffer)
		if err != nil {
			log.Fatal(err)
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:n]) != nil {
			continue
		}
		answer := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
		if packed, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, client)
		}
	}
}
