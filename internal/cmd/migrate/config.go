package migrate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/ingressnginx"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// timeoutFlags replace the keys whose settings are fixed when the proxy starts.
var timeoutFlags = map[string]string{
	"client-body-timeout":   "client-body-timeout",
	"client-header-timeout": "client-header-timeout",
	"keep-alive":            "client-idle-timeout",
	"proxy-stream-timeout":  "stream-idle-timeout",
}

var headerBuffers = regexp.MustCompile(`^(\d{1,2}) +(\d{1,4})[kK]$`)

// convertConfig copies the ConfigMaps, so that they outlive ingress-nginx's release.
func (to *settings) convertConfig(from *installation, all *objects) {
	v := &to.Values
	v.Config = maps.Clone(from.configMaps[ingressnginx.ConfigMapFlag])
	v.TCPServices, v.UDPServices = from.configMaps[ingressnginx.TCPFlag], from.configMaps[ingressnginx.UDPFlag]
	v.AddHeaders, v.ProxySetHeaders = from.configMaps[addHeadersKey], from.configMaps[proxySetHeadersKey]
	for _, key := range slices.Sorted(maps.Keys(timeoutFlags)) {
		if limit, ok := filterspec.ParseNginxTime(v.Config[key]); ok && limit > 0 {
			v.ExtraArgs = append(v.ExtraArgs, "--"+timeoutFlags[key]+"="+limit.String())
			delete(v.Config, key)
		}
	}
	if buffers := headerBuffers.FindStringSubmatch(v.Config["large-client-header-buffers"]); buffers != nil {
		count, _ := strconv.Atoi(buffers[1]) // The expression admits only short numbers.
		size, _ := strconv.Atoi(buffers[2])
		v.ExtraArgs = append(v.ExtraArgs, "--max-request-line-bytes="+strconv.Itoa(size<<10), "--max-header-bytes="+strconv.Itoa(count*size<<10))
		delete(v.Config, "large-client-header-buffers")
	}
	if v.Config["disable-access-log"] != "true" {
		v.ExtraArgs = append(v.ExtraArgs, "--access-log")
	}
	delete(v.Config, "allow-cross-namespace-resources")
	for _, key := range []string{addHeadersKey, proxySetHeadersKey} {
		if len(from.configMaps[key]) > 0 {
			delete(v.Config, key)
		} else if name := v.Config[key]; name != "" {
			to.notef("ConfigMap %s stays in use for %s. Keep it when you uninstall ingress-nginx.", name, key)
		}
	}
	for _, finding := range configmap.Check(&corev1.ConfigMap{Data: v.Config}, namedConfigMaps{all}).Findings {
		if finding.Severity > report.Note {
			to.notef("config %s: %s; %s.", strings.TrimPrefix(finding.Field, "data"), finding.Message, finding.Remedy)
		}
	}
	// With no config, the chart would read the standard ConfigMap, which may be another controller's. This key is at its default.
	if len(v.Config) == 0 && v.ExistingConfigMap == "" {
		v.Config = map[string]string{"ssl-redirect": "true"}
	}
}

// namedConfigMaps takes one that is not in the input for empty.
type namedConfigMaps struct{ *objects }

func (n namedConfigMaps) Get(namespace, name string) (*corev1.ConfigMap, error) {
	found, err := n.configMap(namespace, name)
	return cmp.Or(found, &corev1.ConfigMap{}), err
}
