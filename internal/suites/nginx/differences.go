package nginx

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// noteDifferences covers the deliberate differences that depend on an annotation, and that refuse nothing.
func (t *translation) noteDifferences() {
	if !t.inNginxClass() {
		return
	}
	if t.Balancing.Canary {
		t.noteDifference("canary", "it takes no requests from other Ingresses of the main one's Service")
		return
	}
	if strings.HasPrefix(t.valueOf("auth-url"), "https:") {
		t.noteDifference("auth-url", "the server's certificate is verified; --auth-ca-file adds authorities")
	}
	if t.valueOf("satisfy") == "any" && t.has("denylist-source-range") {
		t.noteDifference("denylist-source-range", "signing in does not override it")
	}
	if strings.Contains(t.valueOf("rewrite-target"), "$") {
		t.noteDifference("rewrite-target", "escapes such as %2F stay escaped")
	}
	// Since version 1.12, ingress-nginx validates annotations by default.
	if strings.Contains(t.valueOf("rewrite-target"), "?") {
		t.noteDifference("rewrite-target", "a target with a query is carried out; since 1.12 ingress-nginx ignores it")
	}
	for _, name := range []string{"permanent-redirect", "temporal-redirect"} {
		if strings.Contains(t.valueOf(name), "$") {
			t.noteDifference(name, "a URL with a variable is carried out; since 1.12 ingress-nginx drops the Ingress")
		}
	}
	if t.Firewall.Enabled {
		t.noteDifference("enable-modsecurity", "the engine is Coraza, and matches go to the manager's log")
	}
}

func (t *translation) noteDifference(name, difference string) {
	t.Config.Findings.Add(report.Notef(reason.DeliberateDifference, annotation.Field(name), "unlike in ingress-nginx, %s", difference))
}
