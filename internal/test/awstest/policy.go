package awstest

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

var iamPrefixes = map[string]string{"Elastic Load Balancing v2": "elasticloadbalancing", "EC2": "ec2", "ACM": "acm", "Resource Groups Tagging API": "tag"}

type statement struct {
	Sid    string
	Action []string
}

var policy = sync.OnceValues(func() ([]statement, error) {
	text, err := os.ReadFile(controlplane.RepoPath("config/components/alb/iam-policy.json"))
	if err != nil {
		return nil, err
	}
	var document struct{ Statement []statement }
	err = json.Unmarshal(text, &document)
	return document.Statement, err
})

// usedActions has every action that a Session of this process has called.
var usedActions sync.Map

func allowed(action string) (bool, error) {
	usedActions.Store(action, true)
	statements, err := policy()
	return slices.ContainsFunc(statements, func(s statement) bool { return slices.Contains(s.Action, action) }), err
}

// UnusedActions lists what the policy grants and no Session has called, but for
// what AWS itself needs on the caller's behalf.
func UnusedActions() (unused []string, err error) {
	statements, err := policy()
	for _, s := range statements {
		for _, action := range s.Action {
			if _, used := usedActions.Load(action); !used && !strings.HasPrefix(s.Sid, "NeededBy") {
				unused = append(unused, action)
			}
		}
	}
	return unused, err
}
