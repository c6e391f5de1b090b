package plugin

import (
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// verbs are the objects of a transformer's config.
type verbs struct{ remove, rename, replace, add, append *settings }

func readVerbs(s *settings) verbs {
	return verbs{s.object("remove"), s.object("rename"), s.object("replace"), s.object("add"), s.object("append")}
}

// read takes each verb's list of that name. finish checks or completes an entry that has a value.
func (v verbs) read(list string, finish func(s *settings, field string, index int, e *filterspec.Edit)) filterspec.Edits {
	isName := func(name string) bool { return name != "" }
	if list == "headers" {
		isName = func(name string) bool { return httpguts.ValidHeaderFieldName(name) && !routing.IsFraming(name) }
	}
	entries := func(s *settings) (found []filterspec.Edit) {
		for i, entry := range s.list(list) {
			field := list + "[" + strconv.Itoa(i) + "]"
			name, text, ok := strings.Cut(entry, ":")
			text = strings.TrimLeft(text, ":")
			e := filterspec.Edit{Name: name, FieldValue: filterspec.FieldValue{Text: text}}
			switch {
			case !ok || !isName(name) || s == v.rename && !isName(text):
				s.fault(field, "must be name:value, with a name that may be set")
			case s != v.rename:
				finish(s, field, i, &e)
			}
			found = append(found, e)
		}
		return found
	}
	removed := v.remove.list(list)
	for i := range removed {
		removed[i], _, _ = strings.Cut(removed[i], ":")
	}
	return filterspec.Edits{Remove: removed, Rename: entries(v.rename), Replace: entries(v.replace), Add: entries(v.add), Append: entries(v.append)}
}
