package nginx

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// StandardConfigMap is where ingress-nginx's own manifests and chart keep its settings.
var StandardConfigMap = types.NamespacedName{Namespace: "ingress-nginx", Name: "ingress-nginx-controller"}

type clusterKey struct{}

func (in Inputs) clusterOf(dialect routing.Dialect) *configmap.Config {
	if dialect != routing.Nginx || in.Settings.ConfigMap.Name == "" {
		return configmap.Absent(dialect)
	}
	// As a function, since comparing two results would look into expressions that requests are using.
	return read.Shared(in.Certs.Memo, clusterKey{}, in, func(_ clusterKey, in Inputs) func() *configmap.Config {
		c := in.readCluster()
		return func() *configmap.Config { return c }
	})()
}

func (in Inputs) readCluster() *configmap.Config {
	name := in.Settings.ConfigMap
	object, err := in.ConfigMaps.Get(name.Namespace, name.Name)
	if err == nil {
		if in.compileSnippetsAhead(object.Data) {
			return configmap.Parse(name, object.Data, in.ConfigMaps)
		}
		err = read.ErrPending
	}
	if in.Settings.Named || errors.Is(err, read.ErrPending) {
		return configmap.Unknown(explainUnread(name, err))
	}
	last, lastErr := in.Settings.LastSeen.get(in.Certs.Memo)
	switch {
	case lastErr != nil:
		return configmap.Unknown(explainUnread(name, lastErr))
	case last != nil:
		c := configmap.Parse(name, last, in.ConfigMaps)
		c.Findings.Add(report.Warnf(reason.ControllerConfigMap, "", "ConfigMap %s is gone or unreadable, so its last content stays in force", name).
			Fix("keep these settings in a ConfigMap that --configmap names, or drop them with an empty --configmap"))
		return c
	case errors.Is(err, read.ErrNotFound):
		return configmap.Absent(routing.Nginx)
	default:
		return configmap.Unknown(explainUnread(name, err))
	}
}

func explainUnread(name types.NamespacedName, err error) report.Finding {
	if errors.Is(err, read.ErrNotFound) {
		return report.Refusef(reason.ConfigMapNotFound, "", "ConfigMap %s does not exist, and its guards are unknown", name).Fix("create it, or correct --configmap")
	}
	return report.Refusef(reason.ControllerConfigMap, "", "ConfigMap %s %v, and its guards are unknown", name, err).
		Fix("let the controller read it, or say that there is none with an empty --configmap")
}

// compileSnippetsAhead reports whether the ConfigMap's snippets have been compiled, which happens off the writer.
func (in Inputs) compileSnippetsAhead(data map[string]string) bool {
	compiled := true
	for _, key := range configmap.SnippetKeys {
		if data[key] != "" {
			_, err := mirror.Compute(in.Certs.Memo, "", snippet.Costly(data[key]), snippet.Costly.Compile)
			compiled = compiled && err == nil
		}
	}
	return compiled
}

func clusterFault(name types.NamespacedName, key, message string) report.Finding {
	return report.Refusef(reason.ControllerConfigMap, "spec.ingressClassName", "%s in ConfigMap %s: %s, so %s", key, name, message, reason.RoutesClosed).Fix("have an administrator correct it")
}

// obeyCluster closes the routes that the ConfigMap forbids, or cannot guard.
func (t *translation) obeyCluster() {
	c := t.cluster
	if at := slices.IndexFunc(c.Findings, func(f report.Finding) bool { return f.Severity == report.Refusal }); at >= 0 {
		finding := c.Findings[at]
		if finding.Field == "" {
			finding.Field, finding.Message = "spec.ingressClassName", finding.Message+", so "+reason.RoutesClosed
		} else {
			finding = clusterFault(c.Name, finding.Field, "it cannot be carried out")
		}
		t.Close(finding)
	}
	t.refuseRiskyAnnotations()
	for key, text := range t.Annotations {
		name, ours := strings.CutPrefix(key, Prefix)
		if !ours || strings.TrimSpace(text) == "" {
			continue
		}
		if c.Forbids(name, text) {
			t.Close(report.Refusef(reason.ControllerConfigMap, "metadata.annotations", "ConfigMap %s forbids a snippet or a word in these annotations, so %s", c.Name, reason.RoutesClosed).
				Fix("see its allow-snippet-annotations and annotation-value-word-blocklist"))
			return
		}
	}
}

func (t *translation) refuseRiskyAnnotations() {
	for _, risky := range t.cluster.TooRisky {
		if _, used := t.Annotations[risky.Key]; used {
			t.Close(report.Refusef(reason.ControllerConfigMap, report.AnnotationField(risky.Key), "its risk is %s, which ConfigMap %s does not allow, so %s", risky.Level, t.cluster.Name, reason.RoutesClosed).
				Fix("remove it, or raise annotations-risk-level"))
		}
	}
}
