package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document is a parsed YAML or JSON value, made of what encoding/json would give.
type document struct {
	value any
	lines *position
	err   *syntaxError
}

type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return e.message }

func errorAt(line int, format string, args ...any) *syntaxError {
	return &syntaxError{line, fmt.Sprintf(format, args...)}
}

func tooDeep(line int) *syntaxError {
	return errorAt(line, "is nested more than %d levels deep", MaxDepth)
}

const unrendered = "this is an unrendered Helm template; check the output of helm template instead"

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// templateAction finds what cannot be plain text in a manifest that parses.
	templateAction = regexp.MustCompile(`\{\{[^{}]{0,200}\.(Values|Release|Chart|Capabilities)\b|\{\{-?\s*(include|template|tpl|required|define)\s`)
)

// documents splits text as kubectl does, so that one broken document does not hide the rest.
func documents(text []byte) iter.Seq[document] {
	// YAML takes a lone carriage return for a line break, so the split must too.
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	return func(yield func(document) bool) {
		start, offset, firstLine, line := 0, 0, 1, 1
		flush := func() bool {
			for _, parsed := range parse(text[start:offset], firstLine) {
				if !yield(parsed) {
					return false
				}
			}
			return true
		}
		for content := range bytes.Lines(text) {
			if rest, ok := bytes.CutPrefix(content, []byte("---")); ok && (len(rest) == 0 || bytes.IndexByte([]byte(" \t\r\n"), rest[0]) >= 0) {
				if !flush() {
					return
				}
				start, firstLine = offset+len("---"), line
			}
			offset, line = offset+len(content), line+1
		}
		flush()
	}
}

func parse(text []byte, firstLine int) []document {
	// JSON is nearly YAML, but for its escapes and for several values in a row.
	var jsonErr *syntaxError
	if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') {
		var parsed []document
		if parsed, jsonErr = parseJSON(text, firstLine); jsonErr == nil {
			return parsed
		} else if strings.Contains(jsonErr.message, "nested") {
			return []document{{err: jsonErr}}
		}
	}
	parsed, err := parseYAML(text, firstLine)
	if err == nil {
		return []document{parsed}
	}
	if at := bytes.Index(text, []byte("{{")); at >= 0 && bytes.Contains(text[at:], []byte("}}")) && !strings.Contains(err.message, "nested") && (jsonErr == nil || templateAction.Match(text)) {
		if action := templateAction.FindIndex(text); action != nil || firstLine+bytes.Count(text[:at], []byte("\n")) <= err.line+1 {
			return []document{{err: errorAt(firstLine+bytes.Count(text[:at], []byte("\n")), unrendered)}}
		}
	}
	if jsonErr != nil {
		err = jsonErr
	}
	return []document{{err: err}}
}

func parseYAML(text []byte, firstLine int) (document, *syntaxError) {
	if bytes.IndexByte(text, 0) >= 0 {
		return document{}, errorAt(firstLine, "is not text; save it as UTF-8, or as UTF-16 with a byte-order mark")
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		found := yamlErrorLine.FindStringSubmatch(err.Error())
		line, message := 1, err.Error()
		if found != nil {
			line, _ = strconv.Atoi(found[1])
			message = message[len(found[0]):]
		}
		line = firstLine + max(line, 1) - 1
		if strings.Contains(message, "max depth") {
			return document{}, tooDeep(line)
		}
		return document{}, errorAt(line, "is not valid YAML: %s", message)
	}
	if len(root.Content) == 0 {
		return document{}, nil
	}
	converter := &yamlConverter{lineOffset: firstLine - 1, budget: 10*len(text) + 10_000}
	value, lines, err := converter.convert(root.Content[0], 0)
	if err != nil {
		problem, _ := errors.AsType[*syntaxError](err)
		return document{}, problem
	}
	return document{value: value, lines: lines}, nil
}
