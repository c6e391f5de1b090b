//go:build linux

package main

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

func TestAMissedTargetIsPrintedAsMissed(t *testing.T) {
	result := newTable("Measure", "Ratio", "Target", "Result")
	result.add("a").atMost(1.5, 1.5)
	result.add("b").atMost(1.51, 1.5)
	result.add("c").atLeast(99.9, 100)
	result.add("d")
	assert.Equal(t, `| Measure | Ratio | Target | Result     |
|---------|-------|--------|------------|
| a       | 1.5×  | ≤ 1.5× | met        |
| b       | 1.51× | ≤ 1.5× | **missed** |
| c       | 99.9× | ≥ 100× | **missed** |
| d       |       |        |            |
`, result.String())
}

func TestRatiosArePairedByRound(t *testing.T) {
	assert.InDelta(t, 2, medianRatio([]float64{2, 20, 9}, []float64{1, 10, 90}), 1e-9)
	assert.InDelta(t, 2.5, median([]float64{4, 1, 3, 2}), 1e-9)
}

func TestFailedRequestsVoidARound(t *testing.T) {
	const wrkOutput = "     90%    4.10ms\n     99%    7.25ms\n  20480 requests in 1.00s, 23.01MB read\nRequests/sec:  20391.50\n"
	got, err := parseWrk(wrkOutput)
	require.NoError(t, err)
	assert.Equal(t, round{requests: 20480, perSecond: 20391.5, p99: 0.00725}, got)
	for _, line := range []string{"Non-2xx or 3xx responses: 3", "Socket errors: connect 0, read 1, write 0, timeout 0"} {
		_, err = parseWrk(strings.Replace(wrkOutput, "read\n", "read\n  "+line+"\n", 1))
		require.Error(t, err, line)
	}

	const h2loadOutput = "Application protocol: h2\n\nfinished in 1.00s, 900.00 req/s, 1MB/s\n" +
		"requests: 900 total, 964 started, 900 done, 900 succeeded, 0 failed, 0 errored, 0 timeout\nstatus codes: 900 2xx, 0 3xx, 0 4xx, 0 5xx\n"
	got, err = parseH2load(h2loadOutput)
	require.NoError(t, err)
	assert.Equal(t, round{requests: 900, perSecond: 900}, got)
	for good, bad := range map[string]string{"h2\n": "http/1.1\n", "0 failed": "10 failed", "0 5xx": "10 5xx"} {
		_, err = parseH2load(strings.Replace(h2loadOutput, good, bad, 1))
		require.Error(t, err, bad)
	}
}

func TestThePageHasABlockForEachSection(t *testing.T) {
	text, err := os.ReadFile(controlplane.RepoPath(page))
	require.NoError(t, err)
	for _, s := range sections {
		_, err := replaceBlock(string(text), s.name, "")
		assert.Equal(t, s.isOnPage(), err == nil, s.name)
	}
}

func TestWritingKeepsTheProse(t *testing.T) {
	got, err := replaceBlock("before\n<!-- bench a -->\nold\n<!-- end a -->\nafter\n", "a", "new\n")
	require.NoError(t, err)
	assert.Equal(t, "before\n<!-- bench a -->\n\nnew\n\n<!-- end a -->\nafter\n", got)
	_, err = replaceBlock(got, "b", "new\n")
	require.Error(t, err)
}

func TestTheChartIsLogarithmic(t *testing.T) {
	var svg struct {
		Points []struct {
			Y float64 `xml:"cy,attr"`
		} `xml:"circle"`
	}
	require.NoError(t, xml.Unmarshal(chart([]int{500, 1500, 5000}, []series{{name: "a", values: []float64{0.003, 0.03, 0.3}}}), &svg))
	require.Len(t, svg.Points, 3)
	assert.Greater(t, svg.Points[0].Y, svg.Points[1].Y)
	assert.InDelta(t, svg.Points[0].Y-svg.Points[1].Y, svg.Points[1].Y-svg.Points[2].Y, 0.2)
}

func TestLoadNeedsANamespace(t *testing.T) {
	t.Setenv("IN_NETWORK_NAMESPACE", "")
	require.ErrorContains(t, claimNetwork(t.Context()), "network namespace")
}
