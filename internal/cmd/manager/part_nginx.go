package manager

import (
	"github.com/signalbox-dev/signalbox/internal/suites/nginx"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

type nginxPart struct{ settings nginx.Settings }

func (p *nginxPart) bindFlags(o *options) {
	o.group(routingGroup).BoolVar(&p.settings.Passthrough, "enable-ssl-passthrough", false, "Allow ingress-nginx's ssl-passthrough annotation.")
}

func (*nginxPart) prepare(*wiring) error { return nil }

func (p *nginxPart) provide(w *wiring) error {
	suite.Provide(w.rt, p.settings)
	return nil
}
