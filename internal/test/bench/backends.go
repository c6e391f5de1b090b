//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The ports of the backends that only the section traffic needs.
const tlsPort, slowPort, grpcPort = 8443, 8100, 8200

// slowFor is how long the slow backend takes.
const slowFor = 50 * time.Millisecond

// startOtherBackends starts nginx with TLS, a slow backend and gRPC's health service.
func (b *bench) startOtherBackends(ctx context.Context, c *cluster) error {
	certificate := c.authority.Issue(secureHost)
	file := filepath.Join(b.dir, "backend.pem")
	if err := os.WriteFile(file, append(certificate.CertPEM, certificate.KeyPEM...), 0o600); err != nil {
		return err
	}
	err := b.launchNginx(b.newProcess("TLS backend"), 1, fmt.Sprintf(
		`server { listen %d ssl backlog=4096; ssl_certificate %[2]q; ssl_certificate_key %[2]q; return 200 %[3]q; }`, tlsPort, file, strings.Repeat("x", answerSize)))
	if err != nil {
		return err
	}

	slow, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(":", slowPort))
	if err != nil {
		return err
	}
	b.atEnd(func() { _ = slow.Close() })
	go func() {
		for conn, err := slow.Accept(); err == nil; conn, err = slow.Accept() {
			go answerSlowly(conn)
		}
	}()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(":", grpcPort))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	b.atEnd(server.Stop)
	go func() { _ = server.Serve(listener) }()
	return nil
}

var slowAnswer = fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s", answerSize, strings.Repeat("x", answerSize))

// answerSlowly parses nothing, so as to leave the cores to the proxy. Each request comes in one piece.
func answerSlowly(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 2<<10)
	for {
		if _, err := conn.Read(buffer); err != nil {
			return
		}
		time.Sleep(slowFor)
		if _, err := conn.Write(slowAnswer); err != nil {
			return
		}
	}
}

// routeTo is a route to a Service of its own, whose pod listens on the port.
func routeTo(c *cluster, r request, port int32, appProtocol string) []client.Object {
	route := ingress(c.next(), r)
	own := service(route.Name)
	if appProtocol != "" {
		own.Spec.Ports[0].AppProtocol = &appProtocol
	}
	route.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = own.Name
	return []client.Object{own, slice(own.Name, own.Name, port, podAddress(0)), route}
}

// checkCall makes one real call, since h2load takes gRPC's errors for successes.
func checkCall(ctx context.Context, p *process, r request) error {
	conn, err := grpc.NewClient("passthrough:///"+p.http, grpc.WithAuthority(r.host), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return err
}
