package manager

import (
	"os"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/gcpace"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/runtime/serve"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/report"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

const builtinDataPlane = "builtin"

// builtinPlane is the built-in proxy.
type builtinPlane struct {
	core      *core
	options   proxy.Options
	accessLog bool

	// These are nil unless it is the data plane.
	proxy *proxy.Proxy
	table *proxy.Table
	model *routetable.Model[*proxy.Program]
}

func (p *builtinPlane) BindFlags(o *setup.Options) {
	fs := o.Group("Built-in proxy")
	p.options.BindFlags(fs)
	fs.BoolVar(&p.accessLog, "access-log", false, "Write a JSON line for each request to standard output.")
}

func (*builtinPlane) Complete(*setup.Options) error { return nil }

func (p *builtinPlane) Provide(*suite.Runtime, *setup.Options) (err error) {
	c := p.core
	if !c.uses(builtinDataPlane) {
		return nil
	}
	p.options.Dial, p.options.Resolve = c.env.Dial, c.env.Resolve
	p.options.Log = c.Log.WithName("proxy")
	// Counting costs each route and request something, so it is done only if somebody can ask.
	if !serve.IsOff(c.endpoints.metrics) {
		p.options.Metrics, p.options.Namespace = c.metrics, c.RuntimeNamespace
	}
	if p.accessLog {
		p.options.AccessLog = c.env.Stdout
	}
	if !c.Offline {
		p.options.LookupEnv, p.options.Stdout = os.LookupEnv, c.env.Stdout
		p.options.MemoryLimit = proxy.Size(gcpace.Limit(int64(p.options.MemoryLimit)))
	}
	p.options.Reconsider = func(ids ...report.ID) { c.engine.Do(func() { p.model.Reconsider(ids...) }) }
	p.options.HasRoutes = func() bool { return c.engine.Applied() }
	p.table = &proxy.Table{}
	p.proxy, err = proxy.New(p.table, p.options)
	if err != nil {
		return err
	}
	p.model, c.server = attach(c, p.table, p.proxy), p.proxy
	return nil
}
