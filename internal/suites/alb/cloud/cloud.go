// Package cloud is the part of AWS that the alb suite uses: its clients, words and errors. It keeps the SDK's
// very large ec2 package out of everything but the program itself; see package sdk.
package cloud

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
)

// Connect returns clients for one VPC. It calls no API.
type Connect func(ctx context.Context, vpc string) (Clients, error)

// Clients are safe for concurrent use. Their own lists return every page.
type Clients struct {
	ELB          ELB
	Network      Network
	Certificates Certificates
	Index        Index
	Firewall     Firewall
	Shield       Shield
}

// Tags are a resource's tags.
type Tags = map[string]string

// Is reports whether AWS answered with one of the error codes.
func Is(err error, codes ...string) bool { return err != nil && slices.Contains(codes, Code(err)) }

// Code returns AWS's error code, or "" if AWS gave no answer.
func Code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// Index is the Resource Groups Tagging API, which lags behind both creates and deletes.
type Index interface {
	// Tagged returns the tags, by ARN, of the load balancers and target groups that have all these.
	Tagged(ctx context.Context, tags Tags) (map[string]Tags, error)
}

// Firewall is WAFv2, in the region.
type Firewall interface {
	// ACLs returns the ARNs of the web ACLs, by name.
	ACLs(ctx context.Context) (map[string]string, error)
	// ACLOf returns "" if the resource has none.
	ACLOf(ctx context.Context, resource string) (string, error)
	Associate(ctx context.Context, acl, resource string) error
	Disassociate(ctx context.Context, resource string) error
}

// Shield is Shield Advanced.
type Shield interface {
	// ProtectionOf returns no ID if the resource has none.
	ProtectionOf(ctx context.Context, resource string) (id, name string, err error)
	Protect(ctx context.Context, name, resource string) error
	Unprotect(ctx context.Context, id string) error
}

// Certificates is ACM.
type Certificates interface {
	Issued(ctx context.Context) ([]Certificate, error)
	// Status returns a word such as ISSUED or EXPIRED.
	Status(ctx context.Context, arn string) (string, error)
}

// Certificate is an issued certificate.
type Certificate struct {
	ARN     string
	Names   []string
	Expires time.Time
	// Type is AMAZON_ISSUED, IMPORTED or PRIVATE.
	Type string
}

// Network is EC2, within the VPC.
type Network interface {
	Ranges(ctx context.Context) ([]netip.Prefix, error)
	Subnets(ctx context.Context) ([]Subnet, error)
	// Gateways says for each subnet ID whether it routes to an internet gateway, and for "" whether the rest do.
	Gateways(ctx context.Context) (map[string]bool, error)
	Interfaces(ctx context.Context, filter string, values []string) ([]Interface, error)

	SecurityGroups(ctx context.Context, filters map[string][]string) ([]SecurityGroup, error)
	CreateSecurityGroup(ctx context.Context, name, description string, tags Tags) (id string, err error)
	DeleteSecurityGroup(ctx context.Context, id string) error
	Authorize(ctx context.Context, id string, permissions []Permission) error
	Revoke(ctx context.Context, id string, permissions []Permission) error
	Tag(ctx context.Context, id string, tags Tags) error
	Untag(ctx context.Context, id string, keys []string) error
}

// Subnet is a subnet of the VPC.
type Subnet struct {
	ID, Zone      string
	FreeAddresses int
	Tags          Tags
}

// Interface is a network interface.
type Interface struct {
	Instance string
	Primary  bool
	// Addresses has single addresses and delegated prefixes, of both families.
	Addresses []netip.Prefix
	Groups    []string
}

// SecurityGroup is a group with its inbound rules.
type SecurityGroup struct {
	ID, Name    string
	Tags        Tags
	Permissions []Permission
}

// Permission is one inbound rule.
type Permission struct {
	Protocol string
	From, To int32
	// Source is a CIDR, or the ID of a security group or prefix list.
	Source      string
	Description string
}

// ELB is the operations used of Elastic Load Balancing.
type ELB interface {
	DescribeLoadBalancers(context.Context, *elb.DescribeLoadBalancersInput, ...func(*elb.Options)) (*elb.DescribeLoadBalancersOutput, error)
	CreateLoadBalancer(context.Context, *elb.CreateLoadBalancerInput, ...func(*elb.Options)) (*elb.CreateLoadBalancerOutput, error)
	DeleteLoadBalancer(context.Context, *elb.DeleteLoadBalancerInput, ...func(*elb.Options)) (*elb.DeleteLoadBalancerOutput, error)
	DescribeLoadBalancerAttributes(context.Context, *elb.DescribeLoadBalancerAttributesInput, ...func(*elb.Options)) (*elb.DescribeLoadBalancerAttributesOutput, error)
	ModifyLoadBalancerAttributes(context.Context, *elb.ModifyLoadBalancerAttributesInput, ...func(*elb.Options)) (*elb.ModifyLoadBalancerAttributesOutput, error)
	SetSubnets(context.Context, *elb.SetSubnetsInput, ...func(*elb.Options)) (*elb.SetSubnetsOutput, error)
	SetSecurityGroups(context.Context, *elb.SetSecurityGroupsInput, ...func(*elb.Options)) (*elb.SetSecurityGroupsOutput, error)
	SetIpAddressType(context.Context, *elb.SetIpAddressTypeInput, ...func(*elb.Options)) (*elb.SetIpAddressTypeOutput, error)

	DescribeListeners(context.Context, *elb.DescribeListenersInput, ...func(*elb.Options)) (*elb.DescribeListenersOutput, error)
	CreateListener(context.Context, *elb.CreateListenerInput, ...func(*elb.Options)) (*elb.CreateListenerOutput, error)
	ModifyListener(context.Context, *elb.ModifyListenerInput, ...func(*elb.Options)) (*elb.ModifyListenerOutput, error)
	DeleteListener(context.Context, *elb.DeleteListenerInput, ...func(*elb.Options)) (*elb.DeleteListenerOutput, error)
	DescribeListenerAttributes(context.Context, *elb.DescribeListenerAttributesInput, ...func(*elb.Options)) (*elb.DescribeListenerAttributesOutput, error)
	ModifyListenerAttributes(context.Context, *elb.ModifyListenerAttributesInput, ...func(*elb.Options)) (*elb.ModifyListenerAttributesOutput, error)
	DescribeTrustStores(context.Context, *elb.DescribeTrustStoresInput, ...func(*elb.Options)) (*elb.DescribeTrustStoresOutput, error)
	DescribeListenerCertificates(context.Context, *elb.DescribeListenerCertificatesInput, ...func(*elb.Options)) (*elb.DescribeListenerCertificatesOutput, error)
	AddListenerCertificates(context.Context, *elb.AddListenerCertificatesInput, ...func(*elb.Options)) (*elb.AddListenerCertificatesOutput, error)
	RemoveListenerCertificates(context.Context, *elb.RemoveListenerCertificatesInput, ...func(*elb.Options)) (*elb.RemoveListenerCertificatesOutput, error)

	DescribeRules(context.Context, *elb.DescribeRulesInput, ...func(*elb.Options)) (*elb.DescribeRulesOutput, error)
	CreateRule(context.Context, *elb.CreateRuleInput, ...func(*elb.Options)) (*elb.CreateRuleOutput, error)
	ModifyRule(context.Context, *elb.ModifyRuleInput, ...func(*elb.Options)) (*elb.ModifyRuleOutput, error)
	DeleteRule(context.Context, *elb.DeleteRuleInput, ...func(*elb.Options)) (*elb.DeleteRuleOutput, error)
	SetRulePriorities(context.Context, *elb.SetRulePrioritiesInput, ...func(*elb.Options)) (*elb.SetRulePrioritiesOutput, error)

	DescribeTargetGroups(context.Context, *elb.DescribeTargetGroupsInput, ...func(*elb.Options)) (*elb.DescribeTargetGroupsOutput, error)
	CreateTargetGroup(context.Context, *elb.CreateTargetGroupInput, ...func(*elb.Options)) (*elb.CreateTargetGroupOutput, error)
	ModifyTargetGroup(context.Context, *elb.ModifyTargetGroupInput, ...func(*elb.Options)) (*elb.ModifyTargetGroupOutput, error)
	DeleteTargetGroup(context.Context, *elb.DeleteTargetGroupInput, ...func(*elb.Options)) (*elb.DeleteTargetGroupOutput, error)
	DescribeTargetGroupAttributes(context.Context, *elb.DescribeTargetGroupAttributesInput, ...func(*elb.Options)) (*elb.DescribeTargetGroupAttributesOutput, error)
	ModifyTargetGroupAttributes(context.Context, *elb.ModifyTargetGroupAttributesInput, ...func(*elb.Options)) (*elb.ModifyTargetGroupAttributesOutput, error)
	DescribeTargetHealth(context.Context, *elb.DescribeTargetHealthInput, ...func(*elb.Options)) (*elb.DescribeTargetHealthOutput, error)
	RegisterTargets(context.Context, *elb.RegisterTargetsInput, ...func(*elb.Options)) (*elb.RegisterTargetsOutput, error)
	DeregisterTargets(context.Context, *elb.DeregisterTargetsInput, ...func(*elb.Options)) (*elb.DeregisterTargetsOutput, error)

	DescribeTags(context.Context, *elb.DescribeTagsInput, ...func(*elb.Options)) (*elb.DescribeTagsOutput, error)
	AddTags(context.Context, *elb.AddTagsInput, ...func(*elb.Options)) (*elb.AddTagsOutput, error)
	RemoveTags(context.Context, *elb.RemoveTagsInput, ...func(*elb.Options)) (*elb.RemoveTagsOutput, error)
}
