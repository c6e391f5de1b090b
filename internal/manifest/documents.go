package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	// final is true if the cause is certain, whatever else the text looks like.
	final bool
}

func (e *syntaxError) Error() string { return e.message }

func errorAt(line int, format string, args ...any) *syntaxError {
	return &syntaxError{line: line, message: fmt.Sprintf(format, args...)}
}

func finalErrorAt(line int, format string, args ...any) *syntaxError {
	return &syntaxError{line: line, message: fmt.Sprintf(format, args...), final: true}
}

func tooDeep(line int) *syntaxError {
	return finalErrorAt(line, "is nested more than %d levels deep", MaxDepth)
}

func tooLarge(line int) *syntaxError {
	return finalErrorAt(line, "is larger than %d MiB, which no object is; write a list as kubectl's -o yaml or -o json does", MaxBytes>>20)
}

func tooMany(line int) *syntaxError {
	return finalErrorAt(line, "has more than %d values, which no object has; write a list as kubectl's -o yaml or -o json does", MaxValues)
}

func repeatedKey(key string, line, first int) *syntaxError {
	remedy := "merge the two"
	if slices.Contains([]string{"apiVersion", "kind", "metadata"}, key) {
		remedy = "put a line with --- between objects, or " + remedy
	}
	return finalErrorAt(line, "repeats the key %q of line %d, which would lose one of the values; %s", key, first, remedy)
}

// wholeBytes is the size up to which a document is parsed in one piece.
const wholeBytes = 1 << 20

const unrendered = "this is an unrendered Helm template; check the output of helm template instead"

var (
	jsonStart     = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// templateAction finds what cannot be plain text in a manifest that parses.
	templateAction = regexp.MustCompile(`\{\{[^{}]{0,200}\.(Values|Release|Chart|Capabilities)\b|\{\{-?\s*(include|template|tpl|required|define)\s`)
)

// readDocuments parses each on its own, so that a broken one does not hide the rest.
func (f *file) readDocuments(stream io.Reader) error {
	documents := newDocumentReader(stream)
	var start bytes.Buffer
	for !f.stopped {
		line, ok := documents.next()
		if !ok {
			break
		}
		start.Reset()
		_, err := io.CopyN(&start, documents, wholeBytes)
		switch {
		case err != nil: // The document has ended.
			for _, parsed := range parse(start.Bytes(), line) {
				f.readDocument(parsed, schema.GroupVersionKind{})
			}
		case startsAsJSON(start.Bytes()):
			f.readJSONLists(io.MultiReader(&start, documents), line)
		default:
			f.readYAMLList(io.MultiReader(&start, documents), line)
		}
	}
	if errors.Is(documents.err, io.EOF) {
		return nil
	}
	return documents.err
}

// startsAsJSON tells JSON from YAML, whose flow style starts alike but seldom quotes its keys.
func startsAsJSON(text []byte) bool { return jsonStart.Match(text) }

func parse(text []byte, firstLine int) []document {
	// JSON is nearly YAML, but for its escapes and for several values in a row.
	var jsonErr *syntaxError
	if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') {
		var parsed []document
		parsed, jsonErr = parseJSON(text, firstLine)
		if jsonErr == nil {
			return parsed
		} else if jsonErr.final {
			return []document{{err: jsonErr}}
		}
	}
	parsed, err := parseYAML(text, firstLine)
	if err == nil {
		return []document{parsed}
	}
	at := bytes.Index(text, []byte("{{"))
	hasBraces := at >= 0 && bytes.Contains(text[at:], []byte("}}"))
	mayBeTemplate := hasBraces && (jsonErr == nil || templateAction.Match(text))
	if mayBeTemplate && !err.final {
		if action := templateAction.FindIndex(text); action != nil || firstLine+bytes.Count(text[:at], []byte("\n")) <= err.line+1 {
			return []document{{err: errorAt(firstLine+bytes.Count(text[:at], []byte("\n")), unrendered)}}
		}
	}
	if jsonErr != nil && startsAsJSON(text) {
		err = jsonErr
	}
	return []document{{err: withCause(err, text, firstLine)}}
}

// slips are what editors and web pages leave in a manifest, and the parsers' errors do not name.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("^\\s*```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "remove the comment; only YAML has them, after #"},
	{regexp.MustCompile(`\x{A0}`), "replace the non-breaking space with a plain one"},
	{regexp.MustCompile(`^ *\t\s*[^\s"{}\[\]]`), "indent with spaces, not tabs"},
}

// withCause looks for a slip on the line of the error, and near it, since the parser may notice late.
func withCause(err *syntaxError, text []byte, firstLine int) *syntaxError {
	number := firstLine
	for line := range bytes.Lines(text) {
		if err.final || number > err.line+1 {
			break
		}
		for _, slip := range slips {
			if number >= err.line-2 && slip.pattern.Match(line) {
				return errorAt(number, "%s; %s", err.message, slip.cause)
			}
		}
		number++
	}
	return err
}

func parseYAML(text []byte, firstLine int) (document, *syntaxError) {
	if bytes.IndexByte(text, 0) >= 0 {
		return document{}, errorAt(firstLine, "is not text; save it as UTF-8, or as UTF-16 with a byte-order mark")
	}
	if tooManyValues(text) {
		return document{}, tooMany(firstLine)
	}
	var root, more yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	// The parser stops at the end of a value, and would leave whatever follows unread.
	if err == nil {
		err = decoder.Decode(&more)
		if err == nil {
			return document{}, errorAt(firstLine+more.Line-1, "starts a document after an unusual line break; put --- on a line of its own")
		}
	}
	if !errors.Is(err, io.EOF) {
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
		if strings.Contains(message, "<document start>") {
			message += "; put a line with --- between objects, and check the indentation"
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
