package seclang

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/intern"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental/plugins"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
)

// WAF is compiled rules.
type WAF struct {
	engine coraza.WAF
	// rules are what exclusions choose from.
	rules []types.RuleMetadata
	// core keeps the OWASP rules available to other WAFs. It may be nil.
	core *sharedCore
}

// Close releases the expressions that no other WAF uses.
func (w *WAF) Close() error { return closeEngine(w.engine) }

func closeEngine(engine coraza.WAF) error {
	if closer, ok := engine.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func newConfig() coraza.WAFConfig {
	forbidOutsideEffects()
	return coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDebugLogger(&checkpoints{})
}

// Compile takes some tenths of a second for the first rule set with the OWASP rules. Later ones share those. matched may be nil.
func (s *RuleSet) Compile(matched func(types.MatchedRule)) (*WAF, error) {
	waf, text := &WAF{}, s.Text.Value()
	config := newConfig().WithErrorCallback(matched)
	before, after, hasCore := strings.Cut(text, "\n"+coreRules+"\n")
	if hasCore && !changesOtherRules.MatchString(after) {
		var err error
		waf.core, err = coreFor(before)
		if err != nil {
			return nil, err
		}
		// Coraza writes to a rule while it adds it.
		waf.core.adding.Lock()
		defer waf.core.adding.Unlock()
		config = withRules(config.WithDirectives(before), waf.core.rules).WithDirectives(after)
	} else {
		config = config.WithDirectives(text)
	}
	var err error
	waf.engine, err = coraza.NewWAF(config)
	if err != nil {
		return nil, err
	}
	waf.rules = rulesOf(waf.engine)
	return waf, nil
}

var (
	changesOtherRules = regexp.MustCompile(`(?im)^SecRuleUpdate`)
	defaultActions    = regexp.MustCompile(`(?im)^SecDefaultAction .*$`)
)

// sharedCore is the OWASP rules, compiled under some default actions.
type sharedCore struct {
	rules  []types.RuleMetadata
	adding sync.Mutex
}

var (
	cores intern.Table[string, sharedCore]
	// compilingCore has rule sets that come at once wait for one compilation.
	compilingCore sync.Mutex
)

// coreFor takes the directives that come before the OWASP rules.
func coreFor(before string) (*sharedCore, error) {
	compilingCore.Lock()
	defer compilingCore.Unlock()
	text := strings.Join(append(defaultActions.FindAllString(before, -1), coreRules), "\n")
	return cores.Get(text, func() (*sharedCore, error) {
		engine, err := coraza.NewWAF(newConfig().WithDirectives(text))
		if err != nil {
			return nil, err
		}
		core := &sharedCore{rules: rulesOf(engine)}
		runtime.AddCleanup(core, func(engine coraza.WAF) { _ = closeEngine(engine) }, engine)
		return core, nil
	})
}

// Check is quick: it compiles the text with an empty rule in place of each OWASP rule that it mentions.
func (s *RuleSet) Check() error {
	text := s.Text.Value()
	var standIns strings.Builder
	for _, id := range slices.Compact(slices.Sorted(slices.Values(anyID.FindAllString(text, -1)))) {
		if strings.Contains(text, coreRules) && coreIDs()[id] {
			fmt.Fprintf(&standIns, "SecRule ARGS \"@noMatch\" \"id:%s,pass\"\n", id)
		}
	}
	engine, err := coraza.NewWAF(newConfig().WithDirectives(strings.Replace(text, coreRules, standIns.String(), 1)))
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "invalid WAF config from string: "))
	}
	return closeEngine(engine)
}

var (
	anyID     = regexp.MustCompile(`\b\d+\b`)
	wholeID   = regexp.MustCompile(`^\d+$`)
	definedID = regexp.MustCompile(`\bid\s*:\s*'?(\d+)`)
)

var coreIDs = sync.OnceValue(func() map[string]bool {
	ids := map[string]bool{}
	files, _ := fs.Glob(coreruleset.FS, "@owasp_crs/*.conf") // The files are built in.
	for _, file := range files {
		content, _ := fs.ReadFile(coreruleset.FS, file)
		for line := range strings.Lines(string(content)) {
			if strings.Contains(line, "id:") && !strings.HasPrefix(line, "#") {
				if match := definedID.FindStringSubmatch(line); match != nil {
					ids[match[1]] = true
				}
			}
		}
	}
	return ids
})

var setupRules = sync.OnceValue(func() Rules {
	content, _ := fs.ReadFile(coreruleset.FS, setupFile) // It is built in.
	rules, _ := Parse(string(content))
	return rules
})

func defines(text, id string) bool {
	return slices.ContainsFunc(definedID.FindAllStringSubmatch(text, -1), func(match []string) bool { return match[1] == id }) ||
		strings.Contains(text, recommended) && slices.Contains(recommendedIDs, id) ||
		strings.Contains(text, coreRules) && coreIDs()[id]
}

var recommendedIDs = []string{"200000", "200001", "200002", "200003", "200006"}

var errOutsideEffect = errors.New("programs, look-ups and the environment are not available to rules")

// forbidOutsideEffects replaces what would run a program, ask the network or change the process.
var forbidOutsideEffects = sync.OnceFunc(func() {
	for _, name := range []string{"inspectFile", "rbl", "geoLookup", "validateSchema"} {
		plugins.RegisterOperator(name, func(plugintypes.OperatorOptions) (plugintypes.Operator, error) { return nil, errOutsideEffect })
	}
	for _, name := range []string{"exec", "setenv"} {
		plugins.RegisterAction(name, func() plugintypes.Action { return forbiddenAction{} })
	}
})

type forbiddenAction struct{}

func (forbiddenAction) Init(plugintypes.RuleMetadata, string) error                     { return errOutsideEffect }
func (forbiddenAction) Evaluate(plugintypes.RuleMetadata, plugintypes.TransactionState) {}
func (forbiddenAction) Type() plugintypes.ActionType                                    { return plugintypes.ActionTypeNondisruptive }
