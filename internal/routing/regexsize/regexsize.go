// Package regexsize says what a regular expression would take once compiled, at the price of parsing it.
package regexsize

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
)

// Max is the most that one expression may take, in bytes.
const Max = 1 << 20

// These were measured on Go's regexp package.
const (
	baseBytes        = 1 << 10
	instructionBytes = 100
	rangeBytes       = 8
	// maxRepeat is the largest count that the package takes, nested counts multiplied.
	maxRepeat = 1000
)

// ErrTooLarge completes a sentence about the expression.
var ErrTooLarge = fmt.Errorf("it would take more than the limit of %d MiB once compiled", Max>>20)

// Of returns about how many bytes the expression takes.
func Of(expr string) int {
	if plain := OfBacktracking(expr); plain > Max {
		return plain // Parsing it could take long.
	}
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return OfBacktracking(expr)
	}
	return baseBytes + sizeOf(parsed)
}

// OfParsed is Of for an expression that may be changed before it is compiled. One that does not parse counts as its worst case.
func OfParsed(expr string) int {
	if _, err := syntax.Parse(expr, syntax.Perl); err != nil {
		return OfBacktracking(expr) + Within(expr)
	}
	return Of(expr)
}

// OfBacktracking is for an engine that does not write out repeats.
func OfBacktracking(expr string) int { return baseBytes + instructionBytes*len(expr) }

func sizeOf(expr *syntax.Regexp) int {
	inner := 0
	for _, sub := range expr.Sub {
		inner += sizeOf(sub)
	}
	switch expr.Op {
	case syntax.OpLiteral:
		return instructionBytes * len(expr.Rune)
	case syntax.OpCharClass:
		return instructionBytes + rangeBytes*len(expr.Rune)
	case syntax.OpRepeat:
		return (inner + instructionBytes) * max(expr.Min, expr.Max, 1)
	default:
		return inner + instructionBytes
	}
}

var (
	countedRepeat = regexp.MustCompile(`\{(?:\d+,)?(\d+),?\}`)
	unicodeClass  = regexp.MustCompile(`\\[pP]`)
)

// Within is the most that expressions which stand somewhere in the text could add to what its length suggests.
func Within(text string) int {
	const largestClass = 12 << 10
	repeats := 1
	for _, match := range countedRepeat.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.Atoi(match[1]) // One that is out of range gives the largest number.
		repeats = min(repeats*max(min(count, maxRepeat), 1), maxRepeat)
	}
	classes := largestClass * len(unicodeClass.FindAllStringIndex(text, -1))
	return repeats*classes + (repeats-1)*instructionBytes*len(text)
}
