// Package monitoring tests config/monitoring, and ingress-nginx's metrics, on a real Prometheus.
package monitoring

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const annotation = "nginx.ingress.kubernetes.io/"

func TestMain(m *testing.M) {
	harness.Main(m, controlplane.Options{CRDs: []string{controlplane.RepoPath("config/crd/netbird.io")}})
}

// command runs the program that the script of its name installs.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	install := exec.CommandContext(t.Context(), controlplane.RepoPath("hack", name+".sh"))
	install.Stderr = os.Stderr
	path, err := install.Output()
	require.NoError(t, err)
	return exec.CommandContext(t.Context(), strings.TrimSpace(string(path)), args...)
}

func startPrometheus(t *testing.T, targets ...string) promv1.API {
	dir := t.TempDir()
	config := fmt.Sprintf(`{global: {scrape_interval: 1s}, scrape_configs: [{job_name: signalbox, static_configs: [{targets: ["%s"]}]}]}`, strings.Join(targets, `", "`))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := command(t, "prometheus", "--config.file=config.yaml", "--web.listen-address="+free.Addr().String(), "--log.level=error")
	server.Dir, server.Stderr = dir, os.Stderr
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	client, err := api.NewClient(api.Config{Address: "http://" + free.Addr().String()})
	require.NoError(t, err)
	return promv1.NewAPI(client)
}

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func alertRules(t *testing.T) []alertRule {
	text, err := os.ReadFile(controlplane.RepoPath("config/monitoring/alerts.yaml"))
	require.NoError(t, err)
	var file struct{ Groups []struct{ Rules []alertRule } }
	require.NoError(t, yaml.Unmarshal(text, &file))
	return file.Groups[0].Rules
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	variable    = regexp.MustCompile(`\$\w+`)
	selector    = regexp.MustCompile(`signalbox_\w+(\{[^}]*\})?`)
)

// dashboardQueries returns those of the variables and panels, as Grafana would send them with All chosen.
func dashboardQueries(t *testing.T) (queries []string) {
	paths, err := filepath.Glob(controlplane.RepoPath("config/monitoring/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		var dashboard struct {
			Templating struct {
				List []struct{ Name, Query, AllValue string }
			}
			Panels []struct{ Targets []struct{ Expr string } }
		}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &dashboard))
		values := map[string]string{"$__rate_interval": "1m"}
		add := func(query string) {
			queries = append(queries, variable.ReplaceAllStringFunc(query, func(name string) string {
				require.Contains(t, values, name, query)
				return values[name]
			}))
		}
		for _, v := range dashboard.Templating.List {
			if parts := labelValues.FindStringSubmatch(v.Query); parts != nil {
				add(fmt.Sprintf(`count(count by (%[2]s) (%[1]s) unless on (%[2]s) vector(0))`, parts[1], parts[2]))
				values["$"+v.Name] = v.AllValue
			}
		}
		for _, panel := range dashboard.Panels {
			require.NotEmpty(t, panel.Targets)
			for _, target := range panel.Targets {
				add(target.Expr)
			}
		}
	}
	return queries
}

func nginxIngress(name, service string, annotations map[string]string) *netv1.Ingress {
	ingress := harness.Ingress(name, "shop.test", "/", service)
	ingress.Spec.IngressClassName, ingress.Annotations = new("nginx"), annotations
	return ingress
}

func TestEveryQueryFindsSomething(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Backend("web")
	e.Backend("next")
	main := nginxIngress("shop", "web", map[string]string{annotation + "ssl-redirect": "false"})
	main.Spec.TLS = []netv1.IngressTLS{{Hosts: []string{"shop.test"}, SecretName: "tls"}}
	e.Create(certs.SelfSigned("shop.test").Secret("tls"), main,
		nginxIngress("shop-canary", "next", map[string]string{annotation + "canary": "true", annotation + "canary-by-header": "Canary"}))
	proxy := e.StartManager("--ingress-class=signalbox,nginx", "--leader-elect")
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer down.Close()
	e.Apply("{apiVersion: netbird.io/v1alpha1, kind: Group, metadata: {name: stuck}, spec: {name: stuck}}")
	controllers := e.StartManager("--suites=netbird", "--netbird-api-key=key", "--netbird-management-url="+down.URL, "--enable-webhooks=false")
	prometheus := startPrometheus(t, proxy.Process.Addresses().Metrics, controllers.Process.Addresses().Metrics)

	queries := dashboardQueries(t)
	for _, rule := range alertRules(t) {
		queries = append(queries, selector.FindAllString(rule.Expr, -1)...)
	}
	shop := fmt.Sprintf(`namespace=%q, ingress="shop", service="web", host="shop.test", path="/", method="GET", controller_class="k8s.io/ingress-nginx", controller_pod!=""`, e.Namespace)
	canary := fmt.Sprintf(`{%s, canary="%s-next-80", status="200"}`, shop, e.Namespace)
	queries = append(queries,
		`signalbox_provision_unsettled_seconds{suite="netbird", kind="Group"} > 1`,
		`nginx_ingress_controller_requests{`+shop+`, canary="", status="200"}`,
		`rate(nginx_ingress_controller_requests`+canary+`[1m]) > 0`,
		`nginx_ingress_controller_ingress_upstream_latency_seconds_sum`+canary+` > 0`,
		`nginx_ingress_controller_ssl_expire_time_seconds{host="shop.test", secret_name="tls"} > time()`,
		`nginx_ingress_controller_nginx_process_connections{state="active"}`, `nginx_ingress_controller_config_hash`)
	for _, name := range strings.Fields("request_duration_seconds response_duration_seconds header_duration_seconds connect_duration_seconds request_size response_size bytes_sent") {
		queries = append(queries, `nginx_ingress_controller_`+name+`_bucket{le="10"} and ignoring (le) nginx_ingress_controller_`+name+`_sum`+canary+` > 0`)
	}

	changes := 0
	for _, query := range queries {
		e.Await(query, func() error {
			result, _, err := prometheus.Query(t.Context(), query, time.Now())
			if vector, _ := result.(model.Vector); len(vector) > 0 && vector[0].Value.String() != "NaN" {
				return nil
			}
			// Rates need something to happen between two scrapes.
			changes++
			e.Update(main, func() { main.Annotations[annotation+"proxy-read-timeout"] = strconv.Itoa(60 + changes) })
			proxy.Await("http://shop.test/", traffic.From("web"))
			proxy.Expect("http://unknown.test/", traffic.Status(http.StatusNotFound))
			proxy.Await("http://shop.test/", traffic.From("next"), traffic.Header("Canary", "always"))
			return fmt.Errorf("the result is %v, and the error %w", result, err)
		})
	}
}

func TestAClientCannotGrowTheSeries(t *testing.T) {
	t.Parallel()
	const requests = "nginx_ingress_controller_requests"
	e := harness.New(t)
	e.BackendFunc("web", func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	})
	wildcard := nginxIngress("shop", "web", nil)
	wildcard.Spec.Rules[0].Host = "*.shop.test"
	e.Create(wildcard, harness.Ingress("own-class", "own.test", "/", "web"))
	m := e.StartManager("--ingress-class=signalbox,nginx")
	m.Expect("http://own.test/200", traffic.Status(http.StatusOK))
	for i := range 100 {
		m.Expect(fmt.Sprintf("http://a%d.shop.test/%d", i, 500+i), traffic.Status(500+i), traffic.Method("M"+string(rune('A'+i%26))))
		m.Expect(fmt.Sprintf("http://unknown%d.test/", i), traffic.Status(http.StatusNotFound))
	}
	m.AwaitMetric(100, requests)
	m.AwaitMetric(84, requests, `status="5xx"`)

	page, err := traffic.Client{HTTP: m.Process.Addresses().Metrics}.Do(t.Context(), "http://manager/metrics")
	require.NoError(t, err)
	assert.Equal(t, 17, strings.Count(page.Body, "\n"+requests+"{"))
	assert.NotRegexp(t, `a\d+\.shop|unknown\d`, page.Body)

	e.Delete(wildcard)
	e.Await("the series to go", func() error {
		_, found := m.Metric(requests)
		return harness.Want(!found, "they are there")
	})
}
