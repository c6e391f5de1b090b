package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	itemsKey = regexp.MustCompile(`^["']?items["']?:\s*(#.*\s*)?$`)
	// scalarField is a line whose value is text, which may go on in the lines that are indented further.
	scalarField = regexp.MustCompile(`^((?:- +)*)(?:[\w./-]+|"[^"]*"): +[^\s\[{&!#]`)
)

// content splits a line at the end of its indentation. A blank line or a comment has no text.
func content(line []byte) (indent int, text []byte) {
	text = bytes.TrimLeft(line, " ")
	if rest := bytes.TrimSpace(text); len(rest) == 0 || rest[0] == '#' {
		return 0, nil
	}
	return len(line) - len(text), text
}

func startsItem(text []byte) bool {
	return len(text) > 1 && text[0] == '-' && (text[1] == ' ' || text[1] == '\n')
}

// tooManyValues estimates from the text, since the parser takes hundreds of bytes for each value before it can be stopped.
func tooManyValues(text []byte) bool {
	if len(text) <= MaxValues {
		return false
	}
	values, textIndent := 0, -1
	for line := range bytes.Lines(text) {
		indent, rest := content(line)
		if rest == nil || textIndent >= 0 && indent > textIndent {
			continue
		}
		values, textIndent = values+1, -1
		if field := scalarField.FindSubmatch(rest); field != nil {
			textIndent = indent + len(field[1])
		} else {
			values += bytes.Count(rest, []byte(","))
		}
	}
	return values > MaxValues
}

// yamlList cuts a document into the items of its list, and the rest.
type yamlList struct {
	*list
	firstLine int
	// rest has a blank line for each line of an item, so that its own keep their numbers.
	rest          []byte
	size, skipped int

	// expecting is true where a list would be the document's own, and inItems while its items are read.
	expecting, inItems bool
	indent, itemLine   int
	item               []byte
}

// readYAMLList parses the items of a block list one at a time, so that memory does not grow with their number.
func (f *file) readYAMLList(stream io.Reader, firstLine int) {
	l := &yamlList{list: &list{file: f}, firstLine: firstLine, expecting: true}
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, MaxBytes)
	number := firstLine
	for ; !f.stopped && lines.Scan(); number++ {
		l.add(lines.Bytes(), number)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		f.stop(tooLarge(number))
	}
	l.endItem()
	if !f.stopped {
		for _, rest := range parse(l.rest, firstLine) {
			l.end(rest)
		}
	}
}

func (l *yamlList) add(line []byte, number int) {
	indent, text := content(line)
	dash := bytes.Equal(text, []byte("-")) || startsItem(text)
	switch {
	case text == nil || l.inItems && indent > l.indent:
	case dash && (l.expecting || l.inItems && indent == l.indent):
		l.endItem()
		if l.expecting {
			if head, err := parseYAML(l.rest, l.firstLine); err == nil {
				l.start(head.value)
			}
		}
		l.expecting, l.inItems, l.indent, l.itemLine = false, true, indent, number
	default:
		l.endItem()
		l.expecting, l.inItems = itemsKey.Match(line), false
	}
	if l.inItems {
		l.item, l.skipped = append(append(l.item, line...), '\n'), l.skipped+1
		if len(l.item) > MaxBytes {
			l.stop(tooLarge(l.itemLine))
		}
		return
	}
	l.rest = append(append(append(l.rest, bytes.Repeat([]byte("\n"), l.skipped)...), line...), '\n')
	l.size, l.skipped = l.size+len(line)+1, 0
	if l.size > MaxBytes {
		l.stop(tooLarge(l.firstLine))
	}
}

func (l *yamlList) endItem() {
	if len(l.item) == 0 || l.stopped {
		return
	}
	for _, parsed := range parse(l.item, l.itemLine) {
		if parsed.err != nil && strings.Contains(parsed.err.message, "unknown anchor") {
			parsed.err.message += "; in a list this long, an alias must be in the same item as its anchor"
		}
		if items, _ := parsed.value.([]any); len(items) == 1 {
			parsed = document{value: items[0], lines: parsed.lines.children[0]}
		}
		l.read(parsed)
	}
	l.item = l.item[:0]
}
