package seclang_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

func check(text string) error {
	rules, err := seclang.Parse(text)
	if err != nil {
		return err
	}
	return seclang.Join(seclang.Rules{}, rules).Check()
}

func TestRulesReachNothingOutside(t *testing.T) {
	for text, cause := range map[string]string{
		`Include /etc/passwd`:                                      "can be included",
		`SecRemoteRules key https://rules.test/`:                   "not a supported directive",
		`SecRule FILES "@inspectFile /bin/true" "id:1,deny"`:       "not available",
		`SecRule REMOTE_ADDR "@rbl list.test" "id:1,deny"`:         "not available",
		`SecAction "id:1,pass,SetEnv:A=b"`:                         "not available",
		`SecRule ARGS "@pmFromFile /etc/passwd" "id:1,deny"`:       "passwd",
		"SecAction \"id:1,pass\" `\nSecDebugLog /tmp/x\n`":         "unfinished",
		`SecAction "id:1,msg:` + strings.Repeat("x", 70_000) + `"`: "longer than",
		seclang.CoreRules + "\n" + `SecAction "id:942100,pass"`:    "942100",
	} {
		assert.ErrorContains(t, check(text), cause, "%.80s", text)
	}
}

func TestWhatModSecurityAcceptsCompiles(t *testing.T) {
	text := "SecRuleRemoveById 920350\nSecRuleUpdateTargetById 942100 \"!ARGS:q\"\nSecRuleUpdateTargetById 7 !ARGS:q\r\n# comment\nSecAuditLog /dev/stdout\n" +
		"SecRule REQUEST_URI \\\n  \"@contains x\" \"id:1,deny\"\n" + strings.Repeat(seclang.Recommended+"\n"+seclang.CoreRules+"\n", 2)
	require.NoError(t, check(text))
	rules, err := seclang.Parse(text)
	require.NoError(t, err)
	waf, err := seclang.Join(rules, seclang.Rules{}).Compile(nil)
	require.NoError(t, err)
	assert.NoError(t, waf.Close())
}

func TestTheNearestDefaultActionAppliesToEveryRule(t *testing.T) {
	const rule = "SecRuleEngine On\n" + `SecRule ARGS:q "@streq bad" "id:1,phase:2,block"` + "\n"
	for name, c := range map[string]struct {
		cluster, location string
		status            int
	}{
		"the OWASP rules' own":   {seclang.CoreRules, rule, 0},
		"tagged, after the rule": {seclang.CoreRules, rule + `SecDefaultAction "tag:team=a,phase:2,deny,status:418,tag:'b, c'"`, 418},
		"the cluster's":          {`SecDefaultAction "phase:2,deny,status:409"` + "\n" + seclang.CoreRules, rule, 409},
		"the location's":         {`SecDefaultAction "phase:2,deny,status:409"`, `SecDefaultAction "phase:request,deny,status:410"` + "\n" + rule, 410},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := seclang.Parse(c.cluster)
			require.NoError(t, err)
			location, err := seclang.Parse(c.location)
			require.NoError(t, err)
			waf, err := seclang.Join(cluster, location).Compile(nil)
			require.NoError(t, err)
			defer func() { assert.NoError(t, waf.Close()) }()
			tx := waf.Begin("id", nil)
			tx.ProcessURI("/?q=bad", "GET", "HTTP/1.1")
			tx.AddRequestHeader("Host", "app.test")
			require.Nil(t, tx.ProcessRequestHeaders())
			interruption, err := tx.ProcessRequestBody()
			require.NoError(t, err)
			status := 0
			if interruption != nil {
				status = interruption.Status
			}
			assert.Equal(t, c.status, status)
		})
	}
}
