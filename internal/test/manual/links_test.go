// Package manual_test holds the docs together: no link leads nowhere, and no page is left out of the index.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../../.."

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	localLink = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// An anchor is its heading in lower case, with hyphens for spaces, and without these.
	punctuation = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

func anchors(text string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(found[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

func pages(t *testing.T) (all []string) {
	for _, folder := range []string{"guides", "reference", "design"} {
		found, err := filepath.Glob(filepath.Join(root, "docs", folder, "*.md"))
		require.NoError(t, err)
		require.NotEmpty(t, found)
		all = append(all, found...)
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range append(pages(t), root+"/README.md", root+"/CHANGELOG.md", root+"/docs/README.md") {
		for _, link := range localLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(prose(t, target)), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestTheIndexHasEveryPage(t *testing.T) {
	index := prose(t, root+"/docs/README.md")
	for _, page := range pages(t) {
		assert.Contains(t, index, "("+strings.TrimPrefix(page, root+"/docs/")+")")
	}
}
