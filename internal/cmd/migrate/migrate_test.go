package migrate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// run gives the content as a file, with a flag. The output calls that file INPUT.
func run(t *testing.T, flag, content string, args ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	var output strings.Builder
	cmd := Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&output)
	cmd.SetArgs(append(args, flag+"="+path))
	err := cmd.ExecuteContext(t.Context())
	return strings.ReplaceAll(output.String(), path, "INPUT"), err
}

func fromValues(t *testing.T, content string) string {
	t.Helper()
	output, err := run(t, "--helm-values", content)
	require.NoError(t, err, content)
	return output
}

func fromObjects(t *testing.T, content string, args ...string) string {
	t.Helper()
	output, err := run(t, "--filename", content, args...)
	require.NoError(t, err, content)
	return output
}

func helmTemplate(t *testing.T, values string) (string, error) {
	t.Helper()
	helm, err := exec.CommandContext(t.Context(), controlplane.RepoPath("hack/helm.sh")).Output()
	require.NoError(t, err)
	template := exec.CommandContext(t.Context(), strings.TrimSpace(string(helm)), "template", "signalbox", controlplane.RepoPath("config/chart"), "--values=-")
	template.Stdin = strings.NewReader(values)
	rendered, err := template.CombinedOutput()
	return string(rendered), err
}

// install returns what the chart makes of the values, by kind and name.
func install(t *testing.T, values string) map[string]document {
	t.Helper()
	rendered, err := helmTemplate(t, values)
	require.NoError(t, err, "%s\n%s", rendered, values)
	objects, err := controlplane.Decode([]byte(rendered))
	require.NoError(t, err)
	found := map[string]document{}
	for _, object := range objects {
		found[object.GetKind()+" "+object.GetName()] = documentOf(object.Object)
	}
	return found
}

// assertAt compares what is at a path with YAML.
func assertAt(t *testing.T, object document, path, want string) {
	t.Helper()
	assert.Equal(t, decode(t, "want: "+want)["want"], object.get(path), path)
}

func managerOf(workload document) document {
	return workload.get("spec.template.spec.containers").([]any)[0].(map[string]any)
}

const someValues = `controller:
  replicaCount: 3
  config: {use-gzip: true, keep-alive: 90, use-geoip2: true, worker-processes: 2}
  extraArgs: {default-ssl-certificate: certs/wild, watch-namespace-selector: "a=b\nreplicas: 0"}
  service:
    loadBalancerSourceRanges: [192.0.2.0/24]
    annotations: {external-dns.alpha.kubernetes.io/hostname: shop.test, cloud.test/internal: true}
tcp: {5432: "db/postgres:5432"}
`

func TestTheNamespaceSelectorAndTopologyAreCarriedOver(t *testing.T) {
	output := fromValues(t, "controller: {enableTopologyAwareRouting: true, scope: {namespaceSelector: team=shop}}")
	assert.Contains(t, output, "topologyAwareRouting: true")
	assert.Contains(t, output, "- --watch-namespace-selector=team=shop")
	assert.NotContains(t, output, "watchNamespaces")
}

func TestHelmValues(t *testing.T) {
	output := fromValues(t, someValues)
	assert.YAMLEq(t, `
sideBySideClasses: [nginx]
watchNamespaces: [ingress-nginx]
defaultCertificate: certs/wild
config: {use-gzip: "true", use-geoip2: "true", worker-processes: "2"}
tcpServices: {"5432": "db/postgres:5432"}
extraArgs: [--client-idle-timeout=1m30s, --access-log]
kind: Deployment
replicas: 3
podDisruptionBudget: {minAvailable: 1}
shutdown: {delaySeconds: 30, timeoutSeconds: 265}
containerPorts: {http: 80, https: 443}
healthCheckPort: 10254
service:
  type: LoadBalancer
  externalTrafficPolicy: Cluster
  loadBalancerSourceRanges: [192.0.2.0/24]
  annotations: {cloud.test/internal: "true"}
  ports: {http: 80, https: 443}
  appProtocols: {http: http, https: https}
  extraPorts: [{name: 5432-tcp, port: 5432, protocol: TCP, targetPort: 5432}]
  extraSpec: {ipFamilies: [IPv4]}`, output)
	for _, difference := range []string{"--watch-namespace-selector", "[use-geoip2]", "external-dns", "No Ingress was read"} {
		assert.Contains(t, output, difference)
	}

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(someValues)
	require.NoError(t, err)
	for _, saved := range []string{wide, "\ufeff" + strings.ReplaceAll(someValues, "\n", "\r\n"), "USER-SUPPLIED VALUES:\n" + someValues, "---\n" + someValues} {
		assert.Equal(t, output, fromValues(t, saved))
	}
}

func TestUnusableValuesAreRefused(t *testing.T) {
	for content, cause := range map[string]string{
		"":                                 "no key controller",
		"ingress-nginx: {controller: {}}":  "no key controller",
		"controller: {}\ncontroller: {}":   "already set",
		"controller: {replicaCount: many}": "replicaCount",
		"controller: {}\n---\ncontroller: {service: {type: ClusterIP}}":          "more than one document",
		`controller: {config: {whitelist-source-range: "{{ .Values.ranges }}"}}`: "controller.config has a template",
	} {
		_, err := run(t, "--helm-values", content)
		require.Error(t, err, content)
		assert.Contains(t, strings.ToLower(err.Error()), strings.ToLower(cause))
	}
}

func TestABalancerThatEndsTLSKeepsItsPorts(t *testing.T) {
	output := fromValues(t, `
controller:
  containerPort: {http: 80, https: 80, tohttps: 2443}
  config: {http-snippet: "server { listen 2443; return 308 https://$host$request_uri; }"}
  service: {appProtocol: false, ports: {http: 80, https: 443}, targetPorts: {http: tohttps, https: https}, nodePorts: {http: "", tcp: {}}}`)
	assert.NotContains(t, output, "503")
	assertAt(t, install(t, output)["Service signalbox"], "spec.ports", "[{name: http, port: 80, targetPort: 2443}, {name: https, port: 443, targetPort: http}]")
}

func TestClassesKeepTheirMeaning(t *testing.T) {
	values := document(decode(t, fromValues(t, `controller:
  watchIngressWithoutClass: true
  ingressClassResource: {name: internal, aliases: [private], controllerValue: example.com/internal-nginx}`)))
	assertAt(t, values, "sideBySideClasses", "[internal, private]")
	assertAt(t, values, "extraArgs", "[--controller-class=example.com/internal-nginx, --watch-ingress-without-class=true, --access-log]")
}

func TestTheResultIsNoMoreExposed(t *testing.T) {
	const internal = `internal: {enabled: true, annotations: {networking.gke.io/load-balancer-type: Internal}}`
	for name, test := range map[string]struct{ values, object, path, want string }{
		"only an internal Service": {
			values: "service: {external: {enabled: false}, " + internal + "}",
			object: "Service signalbox", path: "metadata.annotations", want: "{networking.gke.io/load-balancer-type: Internal}",
		},
		"both Services": {
			values: "service: {" + internal + "}",
			object: "Service signalbox-internal", path: "metadata.annotations", want: "{networking.gke.io/load-balancer-type: Internal}",
		},
		"an internal Service that the chart leaves out": {
			values: "service: {external: {enabled: false}, internal: {enabled: true}}",
			object: "Service signalbox", path: "spec.type", want: "ClusterIP",
		},
		"no Service": {
			values: "service: {enabled: false}",
			object: "Service signalbox", path: "spec.type", want: "ClusterIP",
		},
		"no plain HTTP, and another port": {
			values: "service: {enableHttp: false, ports: {https: 8443}, appProtocol: false}",
			object: "Service signalbox", path: "spec.ports", want: "[{name: https, port: 8443, targetPort: https}]",
		},
		"private only by its address": {
			values: "service: {annotations: {metallb.io/loadBalancerIPs: 10.1.2.3}}",
			object: "Service signalbox", path: "spec.loadBalancerSourceRanges", want: "[10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertAt(t, install(t, fromValues(t, "controller: {"+test.values+"}"))[test.object], test.path, test.want)
		})
	}

	t.Run("guards under another prefix", func(t *testing.T) {
		assert.Nil(t, decode(t, fromValues(t, "controller: {extraArgs: {annotations-prefix: ingress.example.test}}"))["sideBySideClasses"])
	})
	t.Run("a stream that neither the Service nor the node had", func(t *testing.T) {
		workload := with(t, plainWorkload, "spec.template.spec.containers", []any{decode(t, `
args: [/nginx-ingress-controller, --tcp-services-configmap=ingress-nginx/tcp]
ports: [{containerPort: 80, hostPort: 80}, {containerPort: 443, hostPort: 443, hostIP: 127.0.0.1}]`)})
		installed := install(t, fromObjects(t, plainService+"\n---\n"+workload+`
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tcp}, data: {"5432": "db/postgres:5432"}}`))
		assertAt(t, installed["Service signalbox"], "spec.ports", "[{name: http, port: 80, targetPort: http}]")
		assert.Equal(t, 1, strings.Count(fmt.Sprint(managerOf(installed["Deployment signalbox"]).get("ports")), "hostPort"))
	})
}

func TestHealthChecksFindTheSamePorts(t *testing.T) {
	output := fromValues(t, `
controller:
  kind: DaemonSet
  hostNetwork: true
  healthCheckPath: /alive
  service:
    nodePorts: {http: 30080}
    annotations: {service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: 10254, other.test/health-check-port: 30080}`)
	installed := install(t, output)
	assert.Subset(t, managerOf(installed["DaemonSet signalbox"]).get("args"),
		[]any{"--http-address=:80", "--https-address=:443", "--balancer-health-bind-address=:10254", "--health-check-path=/alive"})
	assertAt(t, installed["Service signalbox"], "metadata.annotations", `{service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "10254"}`)
	assert.Contains(t, output, "would check ingress-nginx's node port")
}

func TestWhatSurroundsTheWorkloadIsCarriedOver(t *testing.T) {
	manifests, err := os.ReadFile("testdata/tuned.yaml")
	require.NoError(t, err)
	output := fromObjects(t, string(manifests))
	installed := install(t, output)

	workload := installed["Deployment signalbox"]
	assertAt(t, workload, "spec.replicas", "null")
	assertAt(t, workload, "spec.template.metadata.annotations", `{prometheus.io/port: "8080", example.test/team: edge}`)
	assertAt(t, workload, "spec.template.spec.terminationGracePeriodSeconds", "600")
	assertAt(t, workload, "spec.template.spec.hostAliases", "[{ip: 192.0.2.9, hostnames: [auth.test]}]")
	assertAt(t, workload, "spec.template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: signalbox, app.kubernetes.io/component: proxy}}}]")
	assertAt(t, managerOf(workload), "resources", "{requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}")
	assert.Contains(t, managerOf(workload).get("args"), "--shutdown-delay=60s")
	assertAt(t, installed["HorizontalPodAutoscaler signalbox"], "spec.maxReplicas", "20")
	assertAt(t, installed["HorizontalPodAutoscaler signalbox"], "spec.metrics", "[{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]")
	assertAt(t, installed["PodDisruptionBudget signalbox"], "spec.minAvailable", "2")
	assert.Equal(t, "prometheus", installed["ServiceMonitor signalbox"].get("metadata.labels.release"))
	assertAt(t, installed["ConfigMap signalbox-add-headers"], "data", "{X-Frame-Options: DENY}")
	assertAt(t, installed["ConfigMap signalbox-config"], "data.add-headers", "default/signalbox-add-headers")
	assert.NotContains(t, installed, "Service signalbox-admission")
	for _, named := range []string{"The container logs", "The variable TZ", "NetworkPolicy shop/from-ingress admits"} {
		assert.Contains(t, output, named)
	}
}

func controllerOfClass(name, service string) string {
	return strings.NewReplacer("NAME", name, "SERVICE", service).Replace(`
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: NAME}, spec: {controller: example.test/NAME}}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: SERVICE, selector: {app: NAME}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: controller, args: [/nginx-ingress-controller, --controller-class=example.test/NAME]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: NAME, namespace: NAME, annotations: {kubernetes.io/ingress.class: NAME}}
spec:
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]`)
}

func TestEachControllerGetsAnInstallation(t *testing.T) {
	manifests, dir := controllerOfClass("nginx", "LoadBalancer")+controllerOfClass("internal", "ClusterIP"), t.TempDir()
	fromObjects(t, manifests, "--output-dir="+dir)
	for name, kind := range map[string]string{"nginx": "LoadBalancer", "internal": "ClusterIP"} {
		text, err := os.ReadFile(filepath.Join(dir, name+".yaml"))
		require.NoError(t, err)
		assertAt(t, decode(t, string(text)), "sideBySideClasses", "["+name+"]")
		assertAt(t, decode(t, string(text)), "trustedNamespaces", "null")
		installed := install(t, string(text))
		assertAt(t, installed["Service signalbox"], "spec.type", kind)
		assertAt(t, installed["IngressClass signalbox-"+name], "spec.controller", "signalbox.dev/ingress-controller/"+name)
		assert.Contains(t, managerOf(installed["Deployment signalbox"]).get("args"), "--configmap=$(POD_NAMESPACE)/signalbox-config")
		assert.Equal(t, string(text), fromObjects(t, manifests, "--controller=ingress-nginx/"+name))
	}
	_, err := run(t, "--filename", manifests, "--output-dir="+dir)
	require.ErrorIs(t, err, os.ErrExist)

	together := fromObjects(t, manifests)
	assert.Contains(t, together, "installation: internal")
	refusal, err := helmTemplate(t, together)
	require.Error(t, err)
	assert.Contains(t, refusal, "splitThisFileByRelease")
}
