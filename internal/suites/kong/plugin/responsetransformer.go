package plugin

import (
	"encoding/json"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(responseTransformer, routing.PluginKind{Name: "response-transformer", Priority: 800, Always: true})

func responseTransformer(s *settings) routing.Filter {
	v := readVerbs(s)
	types := map[*settings][]string{}
	for _, verb := range []*settings{v.replace, v.add, v.append} {
		types[verb] = verb.listOf("json_types", []string{"string", "number", "boolean"})
	}
	return &filterspec.ResponseTransformer{
		Headers: v.read("headers", func(*settings, string, int, *filterspec.Edit) {}),
		JSON: v.read("json", func(s *settings, field string, index int, e *filterspec.Edit) {
			if index < len(types[s]) {
				e.JSONType = types[s][index]
			}
			switch e.JSONType {
			case "boolean":
				e.Text = strconv.FormatBool(e.Text == "true")
			case "number":
				if number := new(*float64); json.Unmarshal([]byte(e.Text), number) != nil || *number == nil {
					s.fault(field, "must have a number as its value, as json_types says")
				}
			}
		}),
	}
}
