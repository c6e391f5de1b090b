package sdk

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/shield"
	"github.com/aws/aws-sdk-go-v2/service/wafv2"
	waftypes "github.com/aws/aws-sdk-go-v2/service/wafv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

type firewall struct {
	list         operation[wafv2.ListWebACLsInput, wafv2.ListWebACLsOutput, wafv2.Options]
	get          operation[wafv2.GetWebACLForResourceInput, wafv2.GetWebACLForResourceOutput, wafv2.Options]
	associate    operation[wafv2.AssociateWebACLInput, wafv2.AssociateWebACLOutput, wafv2.Options]
	disassociate operation[wafv2.DisassociateWebACLInput, wafv2.DisassociateWebACLOutput, wafv2.Options]
}

func newFirewall(settings aws.Config) *firewall {
	c := wafv2.NewFromConfig(settings)
	return &firewall{c.ListWebACLs, c.GetWebACLForResource, c.AssociateWebACL, c.DisassociateWebACL}
}

func (f *firewall) ACLs(ctx context.Context) (map[string]string, error) {
	acls := map[string]string{}
	in := &wafv2.ListWebACLsInput{Scope: waftypes.ScopeRegional}
	err := eachPage(ctx, f.list, in, &in.NextMarker, func(out *wafv2.ListWebACLsOutput) *string {
		before := len(acls)
		for _, acl := range out.WebACLs {
			acls[aws.ToString(acl.Name)] = aws.ToString(acl.ARN)
		}
		if len(acls) == before {
			return nil // WAF may send a marker with its last page.
		}
		return out.NextMarker
	})
	return acls, err
}

func (f *firewall) ACLOf(ctx context.Context, resource string) (string, error) {
	out, err := f.get(ctx, &wafv2.GetWebACLForResourceInput{ResourceArn: &resource})
	if err != nil || out.WebACL == nil {
		return "", err
	}
	return aws.ToString(out.WebACL.ARN), nil
}

func (f *firewall) Associate(ctx context.Context, acl, resource string) error {
	_, err := f.associate(ctx, &wafv2.AssociateWebACLInput{WebACLArn: &acl, ResourceArn: &resource})
	return err
}

func (f *firewall) Disassociate(ctx context.Context, resource string) error {
	_, err := f.disassociate(ctx, &wafv2.DisassociateWebACLInput{ResourceArn: &resource})
	return err
}

type protections struct {
	describe operation[shield.DescribeProtectionInput, shield.DescribeProtectionOutput, shield.Options]
	create   operation[shield.CreateProtectionInput, shield.CreateProtectionOutput, shield.Options]
	remove   operation[shield.DeleteProtectionInput, shield.DeleteProtectionOutput, shield.Options]
}

func newProtections(settings aws.Config) *protections {
	// Shield has one endpoint for all regions.
	c := shield.NewFromConfig(settings, func(options *shield.Options) { options.Region = "us-east-1" })
	return &protections{c.DescribeProtection, c.CreateProtection, c.DeleteProtection}
}

func (p *protections) ProtectionOf(ctx context.Context, resource string) (id, name string, err error) {
	out, err := p.describe(ctx, &shield.DescribeProtectionInput{ResourceArn: &resource})
	if cloud.Is(err, "ResourceNotFoundException") {
		return "", "", nil
	} else if err != nil || out.Protection == nil {
		return "", "", err
	}
	return aws.ToString(out.Protection.Id), aws.ToString(out.Protection.Name), nil
}

func (p *protections) Protect(ctx context.Context, name, resource string) error {
	_, err := p.create(ctx, &shield.CreateProtectionInput{Name: &name, ResourceArn: &resource})
	return err
}

func (p *protections) Unprotect(ctx context.Context, id string) error {
	_, err := p.remove(ctx, &shield.DeleteProtectionInput{ProtectionId: &id})
	return err
}
