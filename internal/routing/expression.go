package routing

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
)

// These bound the time that expressions which need backtracking may take.
const (
	BacktrackingPerMatch   = 25 * time.Millisecond
	BacktrackingPerRequest = 50 * time.Millisecond
)

// ErrTooSlow means that a request has used up its time for backtracking, so that nothing can be said of the text.
var ErrTooSlow = errors.New("a regular expression took too long")

// Backtracker pays for one request's matches that need backtracking.
type Backtracker interface {
	// Backtrack calls match, which reports false if it ran out of time. So does Backtrack, once it has given up.
	Backtrack(match func() (finished bool)) bool
}

// Expression is a regular expression. It runs in linear time unless it has lookaround or back-references.
type Expression struct {
	// One of these three is set. prefix is lower-case text that a match starts with, whatever its case, and needs no compiling.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	prefix       string

	source string
}

// Each expression is compiled once, however many routes use it.
var (
	linearExpressions intern.Table[string, regexp.Regexp]
	expressions       intern.Table[string, Expression]
)

var setClock = sync.OnceFunc(func() { regexp2.SetTimeoutCheckPeriod(BacktrackingPerMatch / 5) })

// CompileRE2 is [regexp.Compile] for a user's expression. It refuses one that is larger than [regexsize.Max].
func CompileRE2(expr string) (*regexp.Regexp, error) {
	return linearExpressions.Get(expr, func() (*regexp.Regexp, error) {
		if regexsize.Of(expr) > regexsize.Max {
			return nil, regexsize.ErrTooLarge
		}
		return regexp.Compile(expr)
	})
}

// CompilePCRE compiles what nginx would, within the same limit.
func CompilePCRE(expr string) (*Expression, error) {
	return expressions.Get(expr, func() (*Expression, error) { return compilePCRE(expr) })
}

func compilePCRE(expr string) (*Expression, error) {
	if regexsize.Of(expr) > regexsize.Max {
		return nil, regexsize.ErrTooLarge
	}
	linear, err := regexp.Compile(expr)
	if err == nil {
		return &Expression{linear: linear, source: expr}, nil
	}
	backtracking, backtrackingErr := regexp2.Compile(string(byteRunes(expr)), regexp2.RE2, regexp2.OptionMaintainCaptureOrder())
	if backtrackingErr != nil {
		return nil, err
	}
	setClock()
	backtracking.MatchTimeout = BacktrackingPerMatch
	return &Expression{backtracking: backtracking, source: expr}, nil
}

// byteRunes has the backtracking engine see bytes, as nginx's does, so that its offsets are the text's.
func byteRunes(text string) []rune {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return runes
}

func (e *Expression) String() string { return e.source }

// Linear is the expression as RE2 has it, or nil.
func (e *Expression) Linear() *regexp.Regexp {
	if e == nil {
		return nil
	}
	return e.linear
}

// Backtracks is true for an expression that RE2 cannot say.
func (e *Expression) Backtracks() bool { return e.backtracking != nil }

// Matches reports whether the text holds a match. payer is nil for text that no client sent.
func (e *Expression) Matches(text string, payer Backtracker) (bool, error) {
	if e.linear != nil {
		return e.linear.MatchString(text), nil
	}
	spans, err := e.Find(text, payer)
	return spans != nil, err
}

// Find returns where the first match and each of its groups start and end, or nil. An unused group has -1.
func (e *Expression) Find(text string, payer Backtracker) ([]int, error) {
	switch {
	case e.linear != nil:
		return e.linear.FindStringSubmatchIndex(text), nil
	case e.backtracking != nil:
		return e.backtrack(text, payer)
	case len(text) >= len(e.prefix) && lowerASCII(text[:len(e.prefix)]) == e.prefix:
		return []int{0, len(e.prefix)}, nil
	default:
		return nil, nil
	}
}

func (e *Expression) backtrack(text string, payer Backtracker) ([]int, error) {
	var match *regexp2.Match
	run := func() (finished bool) {
		var err error
		match, err = e.backtracking.FindRunesMatch(byteRunes(text))
		return err == nil
	}
	if payer == nil && !run() || payer != nil && !payer.Backtrack(run) {
		return nil, ErrTooSlow // The engine's own error quotes the text.
	}
	if match == nil {
		return nil, nil
	}
	var spans []int
	for _, group := range match.Groups() {
		if len(group.Captures) == 0 {
			spans = append(spans, -1, -1)
		} else {
			spans = append(spans, group.RuneIndex, group.RuneIndex+group.RuneLength)
		}
	}
	return spans, nil
}

// GroupNames has an entry for the whole match and for each group, which is empty unless the group is named.
func (e *Expression) GroupNames() []string {
	if e.linear != nil {
		return e.linear.SubexpNames()
	}
	if e.backtracking == nil {
		return []string{""}
	}
	names := slices.Clone(e.backtracking.GetGroupNames())
	for i, name := range names {
		if name == strconv.Itoa(i) {
			names[i] = ""
		}
	}
	return names
}
