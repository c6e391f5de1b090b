package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// jsonReader reads tokens, counting lines as it goes.
type jsonReader struct {
	decoder *json.Decoder
	source  io.Reader
	// uncounted is what the decoder has been given after the offset counted.
	uncounted     bytes.Buffer
	counted, line int
	// start, startLine and values are of the object being read.
	start, startLine, values int
	// list, if it is set, gets the items of a document's own list, which is then left empty.
	list *list
}

func newJSONReader(source io.Reader, firstLine int) *jsonReader {
	r := &jsonReader{source: source, line: firstLine, startLine: firstLine}
	r.decoder = json.NewDecoder(r)
	r.decoder.UseNumber()
	return r
}

// Read is for the decoder, which would take in a string of any length.
func (r *jsonReader) Read(p []byte) (int, error) {
	if r.counted+r.uncounted.Len()-r.start > MaxBytes {
		return 0, tooLarge(r.startLine)
	}
	n, err := r.source.Read(p)
	r.uncounted.Write(p[:n])
	return n, err
}

func (r *jsonReader) currentLine() int {
	offset := int(r.decoder.InputOffset())
	r.line, r.counted = r.line+bytes.Count(r.uncounted.Next(offset-r.counted), []byte("\n")), offset
	return r.line
}

func (r *jsonReader) startObject() {
	r.startLine = r.currentLine()
	r.start, r.values = r.counted, 0
}

// next returns the following value of the stream. A syntax error is the last.
func (r *jsonReader) next() (parsed document, ok bool) {
	r.startObject()
	value, lines, err := r.value(0, true)
	if problem, ok := errors.AsType[*syntaxError](err); ok {
		return document{err: problem}, true
	}
	switch {
	case err == nil:
		return document{value: value, lines: lines}, true
	case errors.Is(err, io.EOF) && r.values == 0:
		return document{}, false
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return document{err: errorAt(r.currentLine(), "is not valid JSON: it ends too soon")}, true
	default:
		return document{err: errorAt(r.currentLine(), "is not valid JSON: %v", err)}, true
	}
}

func parseJSON(text []byte, firstLine int) (all []document, problem *syntaxError) {
	r := newJSONReader(bytes.NewReader(text), firstLine)
	for parsed, ok := r.next(); ok; parsed, ok = r.next() {
		if parsed.err != nil {
			return nil, parsed.err
		}
		all = append(all, parsed)
	}
	return all, nil
}

// readJSONLists parses the items of each list one at a time, so that memory does not grow with their number.
func (f *file) readJSONLists(stream io.Reader, firstLine int) {
	r := newJSONReader(stream, firstLine)
	for !f.stopped {
		r.list = &list{file: f}
		rest, ok := r.next()
		if rest.err != nil {
			f.stop(rest.err)
		} else if !ok {
			return
		} else {
			r.list.end(rest)
		}
	}
}

// value takes ownList as true where an array would be the document's own list.
func (r *jsonReader) value(depth int, ownList bool) (any, *position, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, nil, err
	}
	at := &position{line: r.currentLine()}
	r.values++
	if r.values > MaxValues {
		return nil, nil, tooMany(r.startLine)
	} else if depth > MaxDepth {
		return nil, nil, tooDeep(at.line)
	}
	switch token {
	case json.Delim('{'):
		token, err = r.fields(at, depth)
	case json.Delim('['):
		token, err = r.items(at, depth, ownList && r.list != nil)
	default:
		return token, at, nil
	}
	if err == nil {
		_, err = r.decoder.Token()
	}
	return token, at, err
}

func (r *jsonReader) fields(at *position, depth int) (map[string]any, error) {
	fields := map[string]any{}
	for r.decoder.More() {
		token, err := r.decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, taken := fields[key]; taken {
			return nil, repeatedKey(key, r.currentLine(), at.child(key).line)
		}
		ownList := depth == 0 && key == "items" && r.list != nil
		if ownList {
			r.list.start(fields)
		}
		value, lines, err := r.value(depth+1, ownList)
		if err != nil {
			return nil, err
		}
		lines.key, fields[key], at.children = key, value, append(at.children, lines)
	}
	return fields, nil
}

func (r *jsonReader) items(at *position, depth int, handOver bool) ([]any, error) {
	items := []any{}
	for r.decoder.More() {
		value, lines, err := r.value(depth+1, false)
		if err != nil {
			return nil, err
		}
		if !handOver {
			items, at.children = append(items, value), append(at.children, lines)
			continue
		}
		r.list.read(document{value: value, lines: lines})
		if r.list.stopped {
			return nil, io.ErrUnexpectedEOF
		}
		r.startObject()
		r.values++ // The list is still open.
	}
	return items, nil
}
