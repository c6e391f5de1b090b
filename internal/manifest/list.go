package manifest

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// list reads the items of a long document as they are parsed.
type list struct {
	*file
	implied schema.GroupVersionKind
	// waiting are the items that name no kind, while the list's own may still come.
	waiting []document
	// hasObjects is true once an item has named a kind.
	hasObjects bool
}

// start takes the fields that come before the items.
func (l *list) start(head any) {
	fields, _ := head.(map[string]any)
	if gvk := kindOf(fields, schema.GroupVersionKind{}); gvk.Version != "" && strings.HasSuffix(gvk.Kind, "List") {
		l.implied = itemKind(gvk)
	}
}

func (l *list) read(item document) {
	fields, _ := item.value.(map[string]any)
	l.hasObjects = l.hasObjects || namesKind(fields)
	if l.implied.Empty() && fields["kind"] == nil && fields["metadata"] != nil {
		l.waiting = append(l.waiting, item)
		return
	}
	l.readDocument(item, l.implied)
}

// end takes the document without its items.
func (l *list) end(rest document) {
	l.start(rest.value)
	for _, item := range l.waiting {
		l.readDocument(item, l.implied)
	}
	l.waiting = nil
	if fields, _ := rest.value.(map[string]any); l.hasObjects && fields != nil && fields["kind"] == nil {
		l.problem(rest.lines.line, notAList)
	} else {
		l.readDocument(rest, schema.GroupVersionKind{})
	}
}
