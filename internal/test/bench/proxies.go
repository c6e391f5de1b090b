//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

const (
	traefikName = "Traefik"
	answerSize  = 1024
	// The backend listens on every pod's address. On namingPort it answers with that address.
	backendPort, namingPort = 8080, 8090
)

func peer(program string) string { return controlplane.RepoPath("bin/_tools/peers", program) }

// starter starts a proxy for a cluster, and does not wait for it.
type starter func(c *cluster, flags ...string) (*process, error)

func (b *bench) signalbox(c *cluster, flags ...string) (*process, error) {
	return b.startBuild("Signalbox", b.binary, c.kubeconfig, flags...)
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

// nginx proxies every host to the first pod, by a fixed configuration.
func (b *bench) nginx(c *cluster, _ ...string) (*process, error) {
	p := b.newProcess("nginx")
	certificate := c.authority.Issue(secureHost)
	file := filepath.Join(b.dir, "nginx.pem")
	if err := os.WriteFile(file, append(certificate.CertPEM, certificate.KeyPEM...), 0o600); err != nil {
		return nil, err
	}
	return p, b.launchNginx(p, "auto", fmt.Sprintf(`
		upstream pods { server %s:%d; keepalive 256; keepalive_requests 1000000; }
		server {
			listen %s reuseport; listen %s ssl reuseport; http2 on;
			ssl_certificate %[5]q; ssl_certificate_key %[5]q;
			location / {
				proxy_pass http://pods; proxy_http_version 1.1;
				proxy_set_header Connection ""; proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;
			}
		}`, podAddress(0), backendPort, p.http, p.https, file))
}

func (b *bench) startBackend(ctx context.Context) error {
	p := b.newProcess("backend")
	p.http = fmt.Sprint(podAddress(0), ":", backendPort)
	err := b.launchNginx(p, "1", fmt.Sprintf(`
		server { listen %d backlog=4096; return 200 %q; }
		server { listen %d backlog=4096; return 200 $server_addr; }`, backendPort, strings.Repeat("x", answerSize), namingPort))
	if err != nil {
		return err
	}
	return p.awaitAnswer(ctx, routeRequest(0))
}

func (b *bench) launchNginx(p *process, workers, servers string) error {
	// The namespace's root is the caller, and its only user.
	config := fmt.Sprintf(`daemon off; user root; pid nginx-%d.pid; error_log stderr; worker_processes %s; worker_rlimit_nofile 16384;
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
