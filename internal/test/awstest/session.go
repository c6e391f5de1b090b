package awstest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud/sdk"
)

// Fault decides whether a call fails, before it takes effect or after. The index counts from the last Reset.
type Fault func(index int, operation string) (before, after error)

// Behaviour is what a test can change about a Session.
type Behaviour struct {
	Fault Fault
	// RuleQuota is for each load balancer.
	RuleQuota int
	// IndexLags makes the Tagging API show nothing.
	IndexLags bool
	// IndexDenied makes the Tagging API refuse every call.
	IndexDenied bool
	// NoShield is for an account that has not subscribed.
	NoShield bool
	// PrivateCertificates has the ARNs of those that a private authority issued.
	PrivateCertificates []string
	// Interfaces have what moto's cannot: IPv6 addresses and delegated prefixes.
	Interfaces []ec2types.NetworkInterface
	// Unhealthy has the IDs of the targets that fail their health checks.
	Unhealthy []string
	// PageSize is the most that a list of rules, listeners or tagged resources returns at once.
	PageSize int32
}

// Session is one cluster's way into an Account, with AWS's rules. It takes one call at a time.
type Session struct {
	*Account
	Cluster string

	mu        sync.Mutex
	behaviour Behaviour
	calls     []string
	// targets has "id:port" by target group. moto cannot keep one ID on two ports.
	targets map[string]map[string]bool
	// extraCertificates is by listener. moto loses them when the default changes.
	extraCertificates map[string][]string
	// mutualTLS is by listener. moto has none.
	mutualTLS map[string]*types.MutualAuthenticationAttributes
}

// NewSession returns a Session.
func (a *Account) NewSession(cluster string) *Session {
	return &Session{
		Account: a, Cluster: cluster, behaviour: Behaviour{RuleQuota: 100, PageSize: 50},
		targets: map[string]map[string]bool{}, extraCertificates: map[string][]string{}, mutualTLS: map[string]*types.MutualAuthenticationAttributes{},
	}
}

// Set changes the Session's behaviour.
func (s *Session) Set(change func(*Behaviour)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.behaviour)
}

// Reset returns the operations called since the last Reset.
func (s *Session) Reset() (calls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls, s.calls = s.calls, nil
	return calls
}

// Mutates reports whether an operation changes anything.
func Mutates(operation string) bool {
	return !slices.ContainsFunc([]string{"Describe", "List", "Get"}, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}

// Mutations returns the calls that change anything.
func Mutations(calls []string) []string {
	return slices.DeleteFunc(slices.Clone(calls), func(call string) bool { return !Mutates(call) })
}

// Error is an answer from AWS with that code.
func Error(code, format string, args ...any) error {
	return &smithy.GenericAPIError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Connect is a cloud.Connect.
func (s *Session) Connect(_ context.Context, vpc string) (cloud.Clients, error) {
	config := s.config
	config.APIOptions = append(slices.Clone(config.APIOptions), func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AWSRules", s.handle), middleware.After)
	})
	return sdk.New(config, vpc), nil
}

func (s *Session) handle(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return out, metadata, err
	}
	// As in AWS, a call that has arrived takes effect even if its caller leaves.
	ctx = context.WithoutCancel(ctx)
	operation := middleware.GetOperationName(ctx)
	if err := s.authorize(middleware.GetServiceID(ctx), operation, in.Parameters); !assert.NoError(s.T, err, "the IAM policy") {
		return out, metadata, Error("AccessDenied", "%s", operation)
	}
	var before, after error
	if s.behaviour.Fault != nil {
		before, after = s.behaviour.Fault(len(s.calls), operation)
	}
	s.calls = append(s.calls, operation)
	if before != nil {
		return out, metadata, before
	}
	out.Result, err = s.precede(context.Background(), in.Parameters)
	if out.Result == nil && err == nil {
		out, metadata, err = next.HandleInitialize(ctx, in)
		if cloud.Is(err, "TargetGroupNotFound") {
			if list, ok := in.Parameters.(*elb.DescribeTargetGroupsInput); ok && aws.ToString(list.LoadBalancerArn) != "" {
				out.Result, err = &elb.DescribeTargetGroupsOutput{}, nil
			}
		}
		fillDefaults(out.Result)
		s.addKeptState(in.Parameters, out.Result, err)
	}
	if after != nil {
		return middleware.InitializeOutput{}, metadata, after
	}
	return out, metadata, err
}
