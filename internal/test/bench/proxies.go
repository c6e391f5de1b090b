//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

const (
	traefikName = "Traefik"
	answerSize  = 1024
	largeSize   = 100 << 10
	// The backend listens on every pod's address. On namingPort it answers with that address.
	backendPort, namingPort = 8080, 8090
)

func peer(program string) string { return controlplane.RepoPath("bin/_tools/peers", program) }

// starter starts a proxy for a cluster, and does not wait for it.
type starter func(c *cluster, flags ...string) (*process, error)

func (b *bench) signalbox(c *cluster, flags ...string) (*process, error) {
	return b.startBuild("Signalbox", b.binary, c.kubeconfig, flags...)
}

// deployedFlags are the settings of the shipped manifests that bear on requests.
var deployedFlags = []string{"--metrics-bind-address=127.0.0.1:0", "--memory-limit=" + deployedMemoryLimit}

func (b *bench) deployed(c *cluster, flags ...string) (*process, error) {
	return b.signalbox(c, slices.Concat(deployedFlags, flags)...)
}

func withFlags(start starter, flags ...string) starter {
	return func(c *cluster, more ...string) (*process, error) { return start(c, slices.Concat(flags, more)...) }
}

// deployedPeers are the proxies that take turns under load. Traefik counts requests, as Signalbox does.
func (b *bench) deployedPeers() []starter {
	metrics := []string{"--metrics.prometheus=true", "--metrics.prometheus.manualRouting=true"}
	return []starter{b.deployed, withFlags(b.traefik, metrics...), withFlags(b.fastTraefik, metrics...), b.nginx}
}

// startBuild leaves every setting but the addresses at its default.
func (b *bench) startBuild(name, binary, kubeconfig string, flags ...string) (*process, error) {
	p := b.newProcess(name)
	args := []string{
		"manager", "--kubeconfig=" + kubeconfig, "--http-address=" + p.http, "--https-address=" + p.https,
		"--cluster-local-address=127.0.0.1:0", "--health-probe-bind-address=" + p.health,
	}
	if b.profiles {
		args = append(args, "--pprof-bind-address="+p.pprof)
	}
	return p, b.launch(p, nil, binary, append(args, flags...)...)
}

func (b *bench) traefik(c *cluster, flags ...string) (*process, error) {
	p := b.newProcess(traefikName)
	return p, b.launch(p, []string{"KUBECONFIG=" + c.Kubeconfig}, peer("bin/traefik"), append([]string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--providers.kubernetesIngress=true", "--providers.providersThrottleDuration=0",
		"--entryPoints.web.address=" + p.http, "--entryPoints.web.asDefault=true",
		"--entryPoints.websecure.address=" + p.https, "--entryPoints.websecure.http.tls=true",
	}, flags...)...)
}

func (b *bench) fastTraefik(c *cluster, flags ...string) (*process, error) {
	p, err := b.traefik(c, append(flags, "--experimental.fastProxy=true")...)
	p.name = "Traefik with fastProxy"
	return p, err
}

// loggingNginx writes the fields of Signalbox's access log, and like it in batches.
func (b *bench) loggingNginx(c *cluster, _ ...string) (*process, error) {
	return b.nginx(c, `log_format fields escape=json '{"time":"$time_iso8601","client":"$remote_addr","protocol":"$server_protocol","scheme":"$scheme",'
		'"method":"$request_method","host":"$host","path":"$uri","status":$status,"backend_seconds":"$upstream_header_time","request_id":"$http_x_request_id",'
		'"consumer":"$remote_user","user_agent":"$http_user_agent","received":$request_length,"sent":$body_bytes_sent,"seconds":$request_time,'
		'"object":"$proxy_host","endpoint":"$upstream_addr"}';`, "access_log /dev/stdout fields buffer=64k flush=10ms;")
}

// nginx proxies every host to the first pod, with Signalbox's forwarded headers and no temporary files.
// It takes no directive, or one for its http block and one for its server.
func (b *bench) nginx(c *cluster, directives ...string) (*process, error) {
	p := b.newProcess("nginx")
	p.hasWorkers = true
	var inHTTP, inServer string
	if len(directives) > 0 {
		inHTTP, inServer = directives[0], directives[1]
	}
	certificate := c.authority.Issue(secureHost)
	file := filepath.Join(b.dir, "nginx.pem")
	if err := os.WriteFile(file, append(certificate.CertPEM, certificate.KeyPEM...), 0o600); err != nil {
		return nil, err
	}
	return p, b.launchNginx(p, runtime.NumCPU(), inHTTP+fmt.Sprintf(`
		upstream pods { server %s:%d; keepalive 256; keepalive_requests 1000000; }
		upstream secure { server %[1]s:%[7]d; keepalive 256; keepalive_requests 1000000; }
		upstream slow { server %[1]s:%[8]d; keepalive 2048; keepalive_requests 1000000; }
		upstream grpc { server %[1]s:%[9]d; keepalive 256; keepalive_requests 1000000; }
		server {
			listen %[3]s reuseport backlog=4096; listen %[4]s ssl reuseport; http2 on;
			ssl_certificate %[5]q; ssl_certificate_key %[5]q; %[6]s
			client_body_buffer_size 128k; proxy_buffers 16 16k; proxy_max_temp_file_size 0;
			proxy_http_version 1.1;
			proxy_set_header Connection ""; proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;
			proxy_set_header X-Real-IP $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
			proxy_set_header X-Forwarded-Host $host; proxy_set_header X-Forwarded-Port $server_port;
			location / { proxy_pass http://pods; }
			location /tls { proxy_pass https://secure; }
			location /slow { proxy_pass http://slow; }
			location /grpc. { grpc_pass grpc://grpc; }
		}`, podAddress(0), backendPort, p.http, p.https, file, inServer, tlsPort, slowPort, grpcPort))
}

func (b *bench) startBackend(ctx context.Context) error {
	p := b.newProcess("backend")
	p.http = fmt.Sprint(podAddress(0), ":", backendPort)
	if err := os.WriteFile(filepath.Join(b.dir, "large"), make([]byte, largeSize), 0o600); err != nil {
		return err
	}
	// nginx answers a "return" at once, but reads a whole body before it proxies.
	err := b.launchNginx(p, 1, fmt.Sprintf(`
		upstream self { server %s; keepalive 256; keepalive_requests 1000000; }
		server {
			listen %d backlog=4096;
			location / { return 200 %q; }
			location = /large { root .; sendfile on; tcp_nopush on; }
			location = /upload {
				client_body_buffer_size 128k; proxy_pass http://self/; proxy_http_version 1.1;
				proxy_pass_request_body off; proxy_set_header Content-Length ""; proxy_set_header Connection "";
			}
		}
		server { listen %d backlog=4096; return 200 $server_addr; }`, p.http, backendPort, strings.Repeat("x", answerSize), namingPort))
	if err != nil {
		return err
	}
	return p.awaitAnswer(ctx, routeRequest(0))
}

func (b *bench) launchNginx(p *process, workers int, servers string) error {
	// The namespace's root is the caller, and its only user.
	config := fmt.Sprintf(`daemon off; user root; pid nginx-%d.pid; error_log stderr; worker_processes %d; worker_rlimit_nofile 16384;
		events { worker_connections 16384; }
		http {
			access_log off; keepalive_requests 1000000; default_type text/plain;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; scgi_temp_path tmp; uwsgi_temp_path tmp;
			%s
		}`, b.processes, workers, servers)
	file := strings.TrimSuffix(p.log, ".log") + ".conf"
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return err
	}
	return b.launch(p, nil, peer("sbin/nginx"), "-p", b.dir, "-e", "stderr", "-c", file)
}

// serving starts proxies, and waits until each answers a request.
func serving(ctx context.Context, c *cluster, r request, starters ...starter) (started []*process, err error) {
	for _, start := range starters {
		p, err := start(c)
		if err != nil {
			return nil, err
		}
		if err := p.awaitAnswer(ctx, r); err != nil {
			return nil, err
		}
		started = append(started, p)
	}
	return started, nil
}
