package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// jsonReader reads tokens, counting lines as it goes.
type jsonReader struct {
	*json.Decoder
	text          []byte
	counted, line int
}

func parseJSON(text []byte, firstLine int) (parsed []document, problem *syntaxError) {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: firstLine}
	r.UseNumber()
	for len(bytes.TrimSpace(text[r.InputOffset():])) > 0 {
		value, lines, err := r.value(0)
		if problem, ok := errors.AsType[*syntaxError](err); ok {
			return nil, problem
		} else if errors.Is(err, io.EOF) {
			return nil, errorAt(r.currentLine(), "is not valid JSON: it ends too soon")
		} else if err != nil {
			return nil, errorAt(r.currentLine(), "is not valid JSON: %v", err)
		}
		parsed = append(parsed, document{value: value, lines: lines})
	}
	return parsed, nil
}

func (r *jsonReader) currentLine() int {
	offset := int(r.InputOffset())
	r.line, r.counted = r.line+bytes.Count(r.text[r.counted:offset], []byte("\n")), offset
	return r.line
}

func (r *jsonReader) value(depth int) (any, *position, error) {
	token, err := r.Token()
	at := &position{line: r.currentLine()}
	if depth > MaxDepth {
		return nil, nil, tooDeep(at.line)
	}
	opening, nested := token.(json.Delim)
	if err != nil || !nested {
		return token, at, err
	}
	items, fields := []any{}, map[string]any{}
	for r.More() {
		var key json.Token
		if opening == '{' {
			if key, err = r.Token(); err != nil {
				return nil, nil, err
			}
		}
		item, lines, err := r.value(depth + 1)
		if err != nil {
			return nil, nil, err
		}
		if name, named := key.(string); named {
			lines.key, fields[name] = name, item
		} else {
			items = append(items, item)
		}
		at.children = append(at.children, lines)
	}
	if _, err = r.Token(); opening == '{' {
		return fields, at, err
	}
	return items, at, err
}
