package filter

import (
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type requestHeaders struct{ *routing.RequestHeaders }

func (h requestHeaders) Run(f *flow.Flow) *http.Response {
	for _, name := range h.Remove {
		flow.DropHeader(f.Header, name)
	}
	for _, header := range h.Set {
		flow.DropHeader(f.Header, header.Name)
	}
	change(f.Header, &h.HeaderChanges)
	if host := f.Header["Host"]; len(host) > 0 {
		f.Out.Host = host[0]
		delete(f.Header, "Host")
	}
	return nil
}

func responseHeaders(spec *routing.ResponseHeaders) flow.StepFunc {
	edit := func(response *http.Response) { change(response.Header, &spec.HeaderChanges) }
	return func(f *flow.Flow) *http.Response {
		if f.Secure() || !spec.OnlyHTTPS {
			f.OnResponse(edit)
		}
		return nil
	}
}

func change(header http.Header, changes *routing.HeaderChanges) {
	for _, name := range changes.Remove {
		header.Del(name)
	}
	for _, h := range changes.Set {
		header.Set(h.Name, h.Value)
	}
	for _, h := range changes.Add {
		header.Add(h.Name, h.Value)
	}
}

func checkChanges(changes *routing.HeaderChanges) error {
	for _, header := range slices.Concat(changes.Set, changes.Add) {
		if err := checkHeader(header.Name, header.Value); err != nil {
			return err
		}
	}
	return nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header's name", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s has a control character", name)
	case flow.IsFraming(name):
		return fmt.Errorf("%s frames the message, and only the proxy sets it", name)
	default:
		return nil
	}
}
