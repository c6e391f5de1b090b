package nginx

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// RouteInputs is what annotating a rule of the Gateway API reads. Neither an Ingress nor the controller's ConfigMap has a say in one.
type RouteInputs struct {
	Settings   Settings
	Secrets    certs.Settings
	Services   read.Reader[corev1.Service]
	ConfigMaps read.Reader[corev1.ConfigMap]
	Certs      certs.Inputs
	Costly     costly.Inputs
}

// Annotate changes a draft as its annotations, its settings and its dialect's defaults say.
func (in RouteInputs) Annotate(d *draft.Draft) {
	in.Settings.refuseForbiddenBackends(d)
	if d.NginxSettings != nil {
		d.Annotations = withOwnZones(d.Annotations, d.NginxSettings.Namespace)
	}
	var servers map[string]*serverSnippet
	if text := d.Annotations[Prefix+"server-snippet"]; text != "" {
		own := &serverSnippet{of: d.Owner(), text: text}
		servers = map[string]*serverSnippet{}
		for _, host := range d.Hosts {
			servers[host] = own
		}
	}
	keys := annotation.Keys(d.Annotations, d.Policy.Dialect)
	if len(keys) == 0 && d.Policy.Dialect != routing.Nginx {
		return
	}
	inputs := Inputs{
		Settings: in.Settings, Secrets: in.Secrets, Services: in.Services, Certs: in.Certs, Costly: in.Costly,
		ConfigMaps: ownConfigMaps{in.ConfigMaps, d.Namespace},
	}
	t := &translation{Draft: d, in: inputs, cluster: in.settingsOf(d), servers: servers}
	t.translate(keys)
}

// ownConfigMaps gets only one namespace's, since here no administrator has chosen what may be read from the others.
type ownConfigMaps struct {
	read.Reader[corev1.ConfigMap]
	namespace string
}

func (c ownConfigMaps) Get(namespace, name string) (*corev1.ConfigMap, error) {
	if namespace != c.namespace {
		return nil, errors.New("is in another namespace")
	}
	return c.Reader.Get(namespace, name)
}

var zoneArgument = regexp.MustCompile(`(limit_req(?:_zone)?\s[^;]*?\bzone=)`)

// withOwnZones keeps a namespace's zones of limit_req apart from the administrator's and from other namespaces'.
func withOwnZones(values map[string]string, namespace string) map[string]string {
	own := maps.Clone(values)
	for key, text := range own {
		if strings.HasSuffix(key, "-snippet") {
			own[key] = zoneArgument.ReplaceAllString(text, "${1}"+namespace+"/")
		}
	}
	return own
}

// settingsKey has the settings' text, so that it needs no read to notice a change.
type settingsKey struct {
	name types.NamespacedName
	text string
}

func (in RouteInputs) settingsOf(d *draft.Draft) *configmap.Config {
	settings := d.NginxSettings
	if settings == nil || d.Policy.Dialect != routing.Nginx {
		return configmap.Absent(d.Policy.Dialect)
	}
	key := settingsKey{types.NamespacedName{Namespace: settings.Namespace, Name: settings.Name}, fmt.Sprintf("%q", settings.Data)}
	// As a function, since comparing two results would look into expressions that requests are using.
	return read.Shared(in.Certs.Memo, key, in, func(key settingsKey, in RouteInputs) func() *configmap.Config {
		c := in.parseSettings(key, withOwnZones(settings.Data, settings.Namespace))
		return func() *configmap.Config { return c }
	})()
}

// parseSettings charges their namespace for what they compile.
func (in RouteInputs) parseSettings(key settingsKey, data map[string]string) *configmap.Config {
	// The collector's address is dialled as an administrator's.
	delete(data, "otlp-collector-host")
	var items []costly.Item
	for _, name := range configmap.SnippetKeys {
		if data[name] != "" {
			items = append(items, costly.Item{Source: snippet.Costly(data[name])})
		}
	}
	if rules := data["modsecurity-snippet"]; rules != "" {
		items = append(items, costly.Item{Source: new(firewall.Settings).Source(firewall.Rules{Snippet: firewall.Unquote(rules), HasSnippet: true})})
	}
	for _, name := range []string{"block-user-agents", "block-referers"} {
		if data[name] != "" {
			items = append(items, costly.Item{Source: costly.PathsOf(strings.Split(data[name], ","), routing.RegexOptions{})})
		}
	}
	owner := report.Object{ID: report.ID{Kind: "GatewayParameters", Namespace: key.name.Namespace, Name: key.name.Name}}
	outcome := in.Costly.Prepare(owner, Prefix, items)
	if outcome.Pending {
		return configmap.Unknown(explainUnread(key.name, read.ErrPending))
	}
	if outcome.Refusal != nil {
		return configmap.Unknown(*outcome.Refusal)
	}
	return configmap.Parse(key.name, data, ownConfigMaps{in.ConfigMaps, key.name.Namespace})
}
