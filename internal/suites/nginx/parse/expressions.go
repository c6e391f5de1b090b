package parse

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/regexsize"
)

func RE2(text string) (*regexp.Regexp, error) {
	compiled, err := routing.CompileRE2(text)
	if err != nil || text == "" {
		return nil, Unsupported(errors.New("is not an RE2 regular expression, which has no lookaround or backreferences"))
	}
	return compiled, nil
}

// ExpressionText has the dot match a newline too, so that an escaped one steps round no guard.
func ExpressionText(text string) string { return "(?s)" + text }

// CaselessText is expressionText for one that ignores case.
func CaselessText(text string) string { return "(?si)" + text }

// Expression compiles one of nginx's regular expressions.
func Expression(text string) (*routing.Expression, error) {
	return compileExpression(text, ExpressionText(text))
}

// CaselessExpression is expression for one that ignores case.
func CaselessExpression(text string) (*routing.Expression, error) {
	return compileExpression(text, CaselessText(text))
}

// ExpressionAfter compiles the expression that follows the operator ~ or ~*.
func ExpressionAfter(operator, text string) (*routing.Expression, error) {
	if operator == "~*" {
		return CaselessExpression(text)
	}
	return Expression(text)
}

// CutOperator splits an expression from the ~ or ~* that is joined to it. The operator is empty for plain text.
func CutOperator(written string) (operator, text string) {
	for _, operator := range []string{"~*", "~"} {
		if text, found := strings.CutPrefix(written, operator); found {
			return operator, text
		}
	}
	return "", written
}

func compileExpression(written, withFlags string) (*routing.Expression, error) {
	compiled, err := routing.CompilePCRE(withFlags)
	switch {
	case errors.Is(err, regexsize.ErrTooLarge):
		return nil, BadArgument(written, fmt.Errorf("is too large: %w", err))
	case err != nil:
		return nil, BadArgument(written, errors.New("is not a regular expression"))
	}
	return compiled, nil
}

func Browsers(text string) (*routing.Expression, error) {
	if text == "msie6" {
		text = `MSIE [4-6]\.`
	}
	return CaselessExpression(text)
}
