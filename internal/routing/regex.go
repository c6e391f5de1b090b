package routing

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
)

// RegexOptions adjusts [RegexPath].
type RegexOptions struct {
	IgnoreCase bool
	// Whole anchors the expression at the end too.
	Whole bool
	// Ungrouped anchors only the first of several alternatives, as putting ^ in front does.
	Ungrouped bool
	// Backtracking allows lookaround and back-references.
	Backtracking bool
}

// RegexPath compiles an expression, anchored at the start.
func RegexPath(expr string, opts RegexOptions) (PathMatch, error) {
	if expr != "" && opts.IgnoreCase && !opts.Whole && PlainStart(expr) == expr {
		return PrefixIgnoringCase(expr), nil
	}
	compiled, err := regexPaths.Get(regexPathKey{expr, opts}, func() (*PathMatch, error) {
		match, err := compileRegexPath(expr, opts)
		return &match, err
	})
	if err != nil {
		return PathMatch{}, err
	}
	match := *compiled
	match.shared = compiled
	return match, nil
}

type regexPathKey struct {
	expr string
	opts RegexOptions
}

var regexPaths intern.Table[regexPathKey, PathMatch]

// PrefixIgnoringCase is the expression for a text that has no special or wide character, and is not empty. It needs no compiling.
func PrefixIgnoringCase(text string) PathMatch {
	lower := lowerASCII(text)
	expression := &Expression{prefix: lower, source: "^(?si:" + text + ")"}
	return PathMatch{Type: PathRegex, Value: text, Regexp: expression, IgnoreCase: true, start: lower}
}

func compileRegexPath(expr string, opts RegexOptions) (PathMatch, error) {
	if regexsize.OfBacktracking(expr) > regexsize.Max {
		return PathMatch{}, regexsize.ErrTooLarge
	}
	// Alone first: "a)|(b" is invalid, but would compile inside the group below.
	if _, err := syntax.Parse(expr, syntax.Perl); err != nil {
		if _, pcreErr := CompilePCRE(expr); pcreErr != nil || !opts.Backtracking {
			return PathMatch{}, err
		}
	}
	// With s, an escaped newline cannot step round a guarded "/admin/.*".
	flags := "s"
	if opts.IgnoreCase {
		flags += "i"
	}
	full := "^(?" + flags + ":" + expr + ")"
	if opts.Ungrouped && HasBareAlternative(expr) {
		full = "(?" + flags + ":^" + expr + ")"
	}
	if opts.Whole {
		full += "$"
	}
	compiled, err := CompilePCRE(full)
	if err != nil {
		return PathMatch{}, err
	}
	match := PathMatch{Type: PathRegex, Value: expr, Regexp: compiled, IgnoreCase: opts.IgnoreCase}
	if compiled.Backtracks() {
		if !HasBareAlternative(expr) {
			match.start = lowerASCII(PlainStart(expr))
		}
		return match, nil
	}
	parsed, _ := syntax.Parse(full, syntax.Perl) // It has compiled.
	parts := sequence(parsed)
	if len(parts) > 1 && parts[0].Op == syntax.OpBeginText {
		match.start, parts = literalOf(parts[1]), parts[2:]
	}
	for _, part := range parts {
		if literal := literalOf(part); len(literal) > max(len(match.Literal), 1) {
			match.Literal = literal
		}
	}
	return match, nil
}

// PlainStart is the text of an expression up to its first special or wide character, less one that a quantifier makes optional.
func PlainStart(expr string) string {
	at := strings.IndexFunc(expr, func(r rune) bool { return r >= utf8.RuneSelf || strings.ContainsRune(`()[]{}*+?|^$\.`, r) })
	switch {
	case at < 0:
		return expr
	case at > 0 && strings.ContainsRune("*?{", rune(expr[at])):
		return expr[:at-1]
	default:
		return expr[:at]
	}
}

// HasBareAlternative is true of "/a|/b", whose second half a leading ^ does not anchor.
func HasBareAlternative(expr string) bool {
	depth := 0
	for i := 0; i < len(expr); i++ {
		switch expr[i] {
		case '\\':
			i++
		case '(':
			depth++
		case ')':
			depth--
		case '|':
			if depth <= 0 {
				return true
			}
		}
	}
	return false
}

// sequence lists the parts that every match has, in order.
func sequence(expr *syntax.Regexp) (parts []*syntax.Regexp) {
	if expr.Op != syntax.OpConcat && expr.Op != syntax.OpCapture {
		return []*syntax.Regexp{expr}
	}
	for _, sub := range expr.Sub {
		parts = append(parts, sequence(sub)...)
	}
	return parts
}

// literalOf is the lower-case ASCII text that a part starts with.
func literalOf(part *syntax.Regexp) string {
	if part.Op != syntax.OpLiteral {
		return ""
	}
	literal := part.Rune
	if wide := slices.IndexFunc(literal, func(r rune) bool { return r >= utf8.RuneSelf }); wide >= 0 {
		literal = literal[:wide]
	}
	return lowerASCII(string(literal))
}

// PathText rules out, without running them, the expressions whose literal text a path lacks.
type PathText struct {
	Path  string
	lower string
	// grams has a bit for each four bytes of a long path, so that thousands of literals need not each be searched for.
	grams *[1024]uint64
}

const (
	gramBytes = 4
	longPath  = 256
)

func gramBit(text string) (word int, bit uint64) {
	hash := (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * 2654435761 >> 16
	return int(hash >> 6), 1 << (hash & 63)
}

func (t *PathText) Holds(literal string) bool {
	if literal == "" {
		return true
	}
	if t.lower == "" {
		t.index()
	}
	for i := 0; t.grams != nil && i+gramBytes <= len(literal); i++ {
		if word, bit := gramBit(literal[i:]); t.grams[word]&bit == 0 {
			return false
		}
	}
	return strings.Contains(t.lower, literal)
}

func (t *PathText) index() {
	t.lower = lowerASCII(t.Path)
	if len(t.lower) < longPath {
		return
	}
	t.grams = new([1024]uint64)
	for i := 0; i+gramBytes <= len(t.lower); i++ {
		word, bit := gramBit(t.lower[i:])
		t.grams[word] |= bit
	}
}
