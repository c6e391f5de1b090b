package routing

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLiteralsRuleOutNoMatch(t *testing.T) {
	random, matched := rand.New(rand.NewPCG(13, 1)), 0
	join := func(most int, pieces ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 2000 {
		expr := join(5, "/", "/svc", "Admin", ".*", "(/v1)", "(/v2)?", "|", "[^/]+", "x+", "(?i:API)", "é")
		match, err := RegexPath(expr, RegexOptions{IgnoreCase: random.IntN(2) == 0, Ungrouped: random.IntN(2) == 0})
		require.NoError(t, err, expr)
		for range 20 {
			path := join(6, "/", "/svc", "/SVC", "admin", "Admin", "/v1", "/v2", "x", "api", "é", strings.Repeat("y", longPath))
			if match.Matches(path) {
				matched++
				require.True(t, strings.HasPrefix(lowerASCII(path), match.Stem()), "%s starts %s", match.Regexp, path)
				require.True(t, (&PathText{Path: path}).Holds(match.Literal), "%s matches %s", match.Regexp, path)
			}
		}
	}
	require.Greater(t, matched, 2000)
}
