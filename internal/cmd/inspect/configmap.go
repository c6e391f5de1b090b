package inspect

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// controllerGuards are keys of ingress-nginx's ConfigMap that restrict access to every Ingress, with what replaces each.
var controllerGuards = []struct {
	key    *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`^(whitelist-source-range|allowlist-source-range|denylist-source-range|block-cidrs)$`),
		"use a global KongClusterPlugin ip-restriction, or annotate each Ingress"},
	{regexp.MustCompile(`^block-(user-agents|referers)$`), "filter these in front of the proxy"},
	{regexp.MustCompile(`^global-auth-`), "set auth-url on each Ingress"},
	{regexp.MustCompile(`^enable-(modsecurity|owasp-modsecurity-crs)$`), "run the web firewall in front of the proxy"},
	{regexp.MustCompile(`-snippet$`), "say it with annotations, or in the backends"},
	{regexp.MustCompile(`^force-ssl-redirect$`), "annotate each Ingress"},
}

// controllerSettings says what replaces other keys, or "" for those that need nothing.
var controllerSettings = map[string]string{
	"use-forwarded-headers": "set --trusted-peers", "proxy-real-ip-cidr": "set --trusted-peers", "enable-real-ip": "set --trusted-peers",
	"compute-full-forwarded-for": "set --trusted-peers", "use-proxy-protocol": "set --proxy-protocol-peers",
	"proxy-connect-timeout": "set --backend-connect-timeout", "proxy-read-timeout": "set --backend-read-timeout", "proxy-send-timeout": "set --backend-write-timeout",
	"client-header-timeout": "set --client-header-timeout", "client-body-timeout": "set --client-body-timeout", "keep-alive": "set --client-idle-timeout",
	"large-client-header-buffers": "set --max-header-bytes", "log-format-upstream": "use --access-log, which writes JSON",
	"proxy-body-size": "annotate each Ingress", "ssl-redirect": "annotate each Ingress", "load-balance": "annotate each Ingress",
	"allow-cross-namespace-resources": "list the Secrets in --shared-secrets",
	"allow-snippet-annotations":       "", "annotations-risk-level": "", "strict-validate-path-type": "", "server-tokens": "",
	"worker-processes": "", "max-worker-connections": "", "proxy-buffer-size": "", "proxy-buffers-number": "", "error-log-level": "",
}

var controllerName = regexp.MustCompile(`(ingress-nginx|nginx-ingress).*-controller$|^(ingress-nginx|nginx-ingress|nginx-configuration|nginx-load-balancer-conf)$`)

func namedLikeIngressNginx(object metav1.Object) bool {
	return object.GetLabels()["app.kubernetes.io/name"] == "ingress-nginx" || controllerName.MatchString(object.GetName())
}

var streamsName = regexp.MustCompile(`^(tcp|udp)-services$|ingress-nginx.*-(tcp|udp)$`)

func namesStreams(object metav1.Object) bool { return streamsName.MatchString(object.GetName()) }

func guardRemedy(key string) (string, bool) {
	for _, guard := range controllerGuards {
		if guard.key.MatchString(key) {
			return guard.remedy, true
		}
	}
	return "", false
}

// checkConfigMap reports the settings that leave no trace on an Ingress. ours is false for any other ConfigMap.
func checkConfigMap(configMap *corev1.ConfigMap) (findings report.Findings, ours bool) {
	keys := slices.Sorted(maps.Keys(configMap.Data))
	ours = namedLikeIngressNginx(configMap) || namesStreams(configMap) || slices.ContainsFunc(keys, func(key string) bool {
		_, guards := guardRemedy(key)
		return guards
	})
	if !ours {
		return nil, false
	}
	for _, key := range keys {
		field, value := "data["+key+"]", strings.TrimSpace(configMap.Data[key])
		guard, guards := guardRemedy(key)
		remedy, known := controllerSettings[key]
		switch {
		case namesStreams(configMap):
			findings = append(findings, report.Refusef("ControllerStream", field, "this port is not forwarded").Fix("use a TCPIngress, UDPIngress, TCPRoute or UDPRoute"))
		case value == "", guards && value == "false", known && remedy == "":
		case guards:
			findings = append(findings, report.Refusef("ControllerGuard", field,
				"this guards every Ingress under ingress-nginx, but is not read here, so they would be served without it").Fix("%s", guard))
		default:
			if !known {
				remedy = "check whether your traffic depends on it"
			}
			findings = append(findings, report.Warnf("ControllerSetting", field, "ingress-nginx's ConfigMap is not read").Fix("%s", remedy))
		}
	}
	return findings, true
}
