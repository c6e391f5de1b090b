package alb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// planned stands in for the ID of what a dry run has not created.
const planned = "planned:"

// subject is an object of a pass, whatever its kind.
type subject struct {
	id       string
	Findings *report.Findings
}

// pass is one run over one stack.
type pass struct {
	*Account
	*stack

	DryRun       bool
	Log          logr.Logger
	RecheckAfter func(time.Duration)
	Save         func(context.Context) error
	// subjects are the members, and then those leaving.
	subjects []subject

	key string
	// name is that of the security group, and by default of the load balancer.
	name         string
	balancerType types.LoadBalancerTypeEnum
	ownTags      cloud.Tags
	memory       *memory
	owner        ownership
	// askedNames and addresses are the names and host names that the objects have for the load balancer.
	askedNames, addresses []string
	// abandoned is true if objects that had a right to the stack are leaving, and none stays.
	abandoned bool
	// recordsHold keeps the security group of a stack that is deleted while another namespace waits for its name.
	recordsHold bool
	members     []*member
	plan        *plan

	// recalled is true once an earlier pass's read has been used, and fresh once none may be.
	recalled, fresh bool

	// The rest saves asking AWS twice in one pass.
	takenNames           []string
	vpcSubnets           []cloud.Subnet
	namedGroups          map[string][]cloud.SecurityGroup
	externalGroups       map[string]string
	certificateStatus    map[string]string
	trustStores, webACLs map[string]string
	issued               []cloud.Certificate
	listedCertificates   bool
}

type objectOf[T any] interface {
	*T
	metav1.Object
}

func newPass[T, S any, P objectOf[T]](r *provision.Request[T, S], account *Account, key string) *pass {
	p := &pass{
		Account: account, DryRun: r.DryRun, Log: r.Log, RecheckAfter: r.RecheckAfter, Save: r.Save,
		key: key, name: account.nameFor(key), balancerType: types.LoadBalancerTypeEnumApplication, ownTags: account.stackTags(key), memory: account.memoryOf(key, r.First),
		namedGroups: map[string][]cloud.SecurityGroup{}, externalGroups: map[string]string{}, certificateStatus: map[string]string{}, trustStores: map[string]string{},
	}
	for _, m := range r.Everyone() {
		p.subjects = append(p.subjects, subject{idOf(P(m.Object)), &m.Findings})
	}
	return p
}

func (p *pass) observeAll(ctx context.Context) error {
	if err := p.observe(ctx); err != nil {
		return err
	}
	return p.observeListeners(ctx)
}

// ensure brings the observed stack in line with the members.
func (p *pass) ensure(ctx context.Context) error {
	err := p.resolve(ctx)
	if err == nil {
		err = p.converge(ctx)
	}
	for _, m := range p.members {
		m.nameFields()
	}
	return err
}

// address returns the host name for the status of a member that the load balancer serves, or "".
func (p *pass) address(id string) string {
	if p.balancer == nil || !slices.ContainsFunc(slices.Concat(p.plan.active, p.plan.held), func(m *member) bool { return m.id == id }) {
		return ""
	}
	return strings.ToLower(aws.ToString(p.balancer.DNSName))
}

// isAddress tells our host name from what the controller of an object's new class has written.
func (p *pass) isAddress(host string) bool {
	if p.balancer == nil {
		return strings.Contains(host, ".amazonaws.com") && strings.Contains(host, p.name)
	}
	return strings.EqualFold(host, aws.ToString(p.balancer.DNSName))
}

// converge holds each member that AWS refuses, and the rest go on from what then exists.
func (p *pass) converge(ctx context.Context) error {
	for {
		err := p.makePlan(ctx)
		if err == nil {
			err = p.apply(ctx)
		}
		if !errors.Is(err, errReplan) {
			return err
		}
		p.remember()
		if err := p.observeAll(ctx); err != nil {
			return err
		}
	}
}

func (p *pass) apply(ctx context.Context) error {
	if p.balancer == nil && len(p.plan.active) == 0 {
		return p.pruneTargetGroups(ctx)
	}
	for _, step := range []func(context.Context) error{
		p.takeOver, p.applyTargetGroups, p.openSecurityGroup, p.applyBalancer, p.applyWebACL, p.narrowSecurityGroup,
		p.createListeners, p.createRules, p.updateListeners, p.updateRules,
		p.pruneListeners, p.pruneTargetGroups, p.pruneSecurityGroup, p.pruneBackendGroups, p.applyShield,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// change makes a call that changes AWS or, in a dry run, reports it. Every such call goes through here.
func (p *pass) change(what string, call func() error) error {
	if p.recalled {
		return errRecalled
	}
	if p.fresh = true; p.DryRun {
		p.Log.Info("Would " + what)
		for _, m := range p.subjects {
			m.Findings.Add(report.Warnf("DryRun", "", "would %s", what))
		}
		return nil
	}
	if err := call(); err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	p.Log.Info("Changed AWS", "change", what)
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

// refusal reports whether AWS would answer the same call in the same way.
func refusal(err error) bool {
	code := cloud.Code(err)
	return strings.HasPrefix(code, "TooMany") && code != "TooManyRequestsException" || cloud.Is(err,
		"ValidationError", "InvalidConfigurationRequest", "InvalidLoadBalancerAction", "IncompatibleProtocols", "UnsupportedProtocol",
		"CertificateNotFound", "UnsupportedCertificate", "SSLPolicyNotFound", "TargetGroupAssociationLimit", "InvalidSubnet", "SubnetNotFound",
		"AvailabilityZoneNotSupported", "InvalidScheme", "InvalidParameterValue", "TagLimitExceeded", "TagPolicyViolation",
		"SecurityGroupLimitExceeded", "RulesPerSecurityGroupLimitExceeded", "InvalidPrefixListID.NotFound", "InvalidPrefixListId.NotFound", "InvalidPrefixListId.Malformed",
		"TrustStoreNotFound", "TrustStoreNotReady", "ALPNPolicyNotFound", "AllocationIdNotFound")
}

// blame holds the active members among the culprits if AWS has refused a call. Any other error is returned as it is.
func (p *pass) blame(err error, culprits ...*member) error {
	if !refusal(err) {
		return err
	}
	result := err
	for _, m := range culprits {
		if m == nil || m.held {
			continue
		}
		m.hold(report.Refusef(reasonRefused, "", "%v", err).Fix("correct the object, or raise the quota"))
		p.RecheckAfter(p.slowPoll())
		result = errReplan
	}
	return result
}

// patiently turns the errors that AWS's lag causes into a wait, unless they go on for too long.
func (p *pass) patiently(err error) error {
	if _, waiting := errors.AsType[*provision.Waiting](err); err != nil && !waiting {
		// A failed call may have taken effect.
		p.memory.reads = reads{}
	}
	lagging := cloud.Is(err, noBalancer, noListener, noRule, noTargetGroup, "InvalidGroup.NotFound", "InvalidGroup.Duplicate", "InvalidSecurityGroup",
		"InvalidPermission.Duplicate", "DuplicateLoadBalancerName", "DuplicateTargetGroupName", "DuplicateListener", "PriorityInUse", "ResourceInUse", "DependencyViolation",
		"WAFUnavailableEntityException")
	if !lagging {
		p.memory.laggingSince = time.Time{}
		return err
	}
	if p.memory.laggingSince.IsZero() {
		p.memory.laggingSince = time.Now()
	}
	const patience = 5 * time.Minute
	if time.Since(p.memory.laggingSince) > patience {
		return err
	}
	return provision.Wait(p.poll(), "AWS to catch up (%v)", err)
}
