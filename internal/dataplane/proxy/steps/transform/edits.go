// Package transform has Kong's transformers, and its translation of gRPC-Web.
package transform

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func hasNoEdits(e *filterspec.Edits) bool {
	return len(e.Remove)+len(e.Rename)+len(e.Replace)+len(e.Add)+len(e.Append) == 0
}

// mayMissIn reports whether a body that could not be parsed may hold a field that must not get through as it is.
// A more lenient parser, such as Kong's or the backend's, could find it there. An escape could hide any name.
func mayMissIn(e *filterspec.Edits, body []byte) bool {
	names := slices.Clone(e.Remove)
	for _, entry := range slices.Concat(e.Rename, e.Replace) {
		names = append(names, entry.Name)
	}
	return !json.Valid(body) && slices.ContainsFunc(names, func(name string) bool {
		return bytes.Contains(body, []byte(name)) || bytes.Contains(body, []byte(`\u`))
	})
}

// applyEdits reads templates from the request as it was before any edit. original may be nil if there are none.
func applyEdits(e *filterspec.Edits, to payload.Fields, original *snapshot) {
	valueOf := func(entry *filterspec.Edit) filterspec.FieldValue {
		if entry.Template == nil {
			return entry.FieldValue
		}
		return filterspec.FieldValue{Text: expandTemplate(entry.Template, original, false)}
	}
	for _, name := range e.Remove {
		to.Remove(name)
	}
	for _, entry := range e.Rename {
		if entry.Name != entry.Text && len(to.Values(entry.Name)) > 0 {
			to.Rename(entry.Name, entry.Text)
		}
	}
	for _, entry := range e.Replace {
		if len(to.Values(entry.Name)) > 0 {
			to.Remove(entry.Name)
			to.Add(entry.Name, valueOf(&entry))
		}
	}
	for _, entry := range e.Add {
		if len(to.Values(entry.Name)) == 0 {
			to.Add(entry.Name, valueOf(&entry))
		}
	}
	// Kong appends nothing to a multipart body.
	if _, multipart := to.(*payload.MultipartFields); multipart {
		return
	}
	for _, entry := range e.Append {
		value := valueOf(&entry)
		value.InList = true
		to.Add(entry.Name, value)
	}
}
