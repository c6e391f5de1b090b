package filter

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (b *Builder) requireHTTPS(spec *routing.RequireHTTPS) flow.StepFunc {
	return func(f *flow.Flow) *http.Response {
		if f.Secure() || spec.IfCertificate && !b.HasCertificate(f.Host) {
			return nil
		}
		if spec.Status == http.StatusUpgradeRequired {
			response := f.Fail(spec.Status)
			response.Header.Set("Upgrade", "TLS/1.2, HTTP/1.1")
			return response
		}
		target := f.RequestURI
		if path, _, _ := strings.Cut(target, "?"); spec.TrimSlash {
			target = strings.TrimSuffix(path, "/") + target[len(path):]
		}
		return flow.Redirect(cmp.Or(spec.Status, http.StatusPermanentRedirect), "https://"+f.Host+target)
	}
}
