package proxy

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (g preparation) ownPlugins(specs []routing.Plugin) {
	if len(specs) > 0 {
		g.refuse("the built-in proxy does not run plugins")
	}
}

func (g preparation) backendPlugins(b *backend) { g.ownPlugins(b.spec.Plugins) }

// PrepareConsumer implements [routing.DataPlane].
func (p *Proxy) PrepareConsumer(*report.Object, *routing.Consumer, *report.Findings) *Program {
	return &Program{proxy: p}
}

// PrepareGlobalPlugin implements [routing.DataPlane].
func (p *Proxy) PrepareGlobalPlugin(_ *report.Object, spec *routing.Plugin, findings *report.Findings) *Program {
	g := preparation{&Program{proxy: p}, "plugin", findings}
	g.ownPlugins([]routing.Plugin{*spec})
	return g.Program
}

func (p *Proxy) runPlugins(f *flow.Flow, _ *Program, _ *backend) *http.Response {
	if len(p.table.GlobalPlugins()) > 0 {
		return f.Fail(http.StatusServiceUnavailable)
	}
	return nil
}

func (p *Proxy) admitsStream(*flow.Flow, *Program, *backend) bool {
	return len(p.table.GlobalPlugins()) == 0
}

func (*Proxy) pluginNames(*Program, *backend) []string { return nil }
