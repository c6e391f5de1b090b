package sdk

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

const maxFilterValues = 190

type network struct {
	vpc         string
	vpcs        operation[ec2.DescribeVpcsInput, ec2.DescribeVpcsOutput, ec2.Options]
	subnets     operation[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput, ec2.Options]
	routeTables operation[ec2.DescribeRouteTablesInput, ec2.DescribeRouteTablesOutput, ec2.Options]
	interfaces  operation[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput, ec2.Options]
	groups      operation[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput, ec2.Options]
	createGroup operation[ec2.CreateSecurityGroupInput, ec2.CreateSecurityGroupOutput, ec2.Options]
	deleteGroup operation[ec2.DeleteSecurityGroupInput, ec2.DeleteSecurityGroupOutput, ec2.Options]
	authorize   operation[ec2.AuthorizeSecurityGroupIngressInput, ec2.AuthorizeSecurityGroupIngressOutput, ec2.Options]
	revoke      operation[ec2.RevokeSecurityGroupIngressInput, ec2.RevokeSecurityGroupIngressOutput, ec2.Options]
	createTags  operation[ec2.CreateTagsInput, ec2.CreateTagsOutput, ec2.Options]
	deleteTags  operation[ec2.DeleteTagsInput, ec2.DeleteTagsOutput, ec2.Options]
}

func newNetwork(settings aws.Config, vpc string) *network {
	c := ec2.NewFromConfig(settings)
	return &network{
		vpc: vpc, vpcs: c.DescribeVpcs, subnets: c.DescribeSubnets, routeTables: c.DescribeRouteTables, interfaces: c.DescribeNetworkInterfaces,
		groups: c.DescribeSecurityGroups, createGroup: c.CreateSecurityGroup, deleteGroup: c.DeleteSecurityGroup,
		authorize: c.AuthorizeSecurityGroupIngress, revoke: c.RevokeSecurityGroupIngress, createTags: c.CreateTags, deleteTags: c.DeleteTags,
	}
}

func (n *network) filters(more map[string][]string) []types.Filter {
	filters := []types.Filter{{Name: aws.String("vpc-id"), Values: []string{n.vpc}}}
	for name, values := range more {
		filters = append(filters, types.Filter{Name: &name, Values: values})
	}
	return filters
}

func (n *network) Ranges(ctx context.Context) (ranges []netip.Prefix, err error) {
	out, err := n.vpcs(ctx, &ec2.DescribeVpcsInput{VpcIds: []string{n.vpc}})
	if err != nil {
		return nil, err
	}
	add := func(cidr *string) {
		if prefix, err := netip.ParsePrefix(aws.ToString(cidr)); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	for _, vpc := range out.Vpcs {
		for _, block := range vpc.CidrBlockAssociationSet {
			add(block.CidrBlock)
		}
		for _, block := range vpc.Ipv6CidrBlockAssociationSet {
			add(block.Ipv6CidrBlock)
		}
	}
	return ranges, nil
}

func (n *network) Subnets(ctx context.Context) (subnets []cloud.Subnet, err error) {
	in := &ec2.DescribeSubnetsInput{Filters: n.filters(nil)}
	err = eachPage(ctx, n.subnets, in, &in.NextToken, func(out *ec2.DescribeSubnetsOutput) *string {
		for _, s := range out.Subnets {
			subnets = append(subnets, cloud.Subnet{
				ID: aws.ToString(s.SubnetId), Zone: aws.ToString(s.AvailabilityZone),
				FreeAddresses: int(aws.ToInt32(s.AvailableIpAddressCount)), Tags: readTags(s.Tags),
			})
		}
		return out.NextToken
	})
	return subnets, err
}

func (n *network) Gateways(ctx context.Context) (map[string]bool, error) {
	public := map[string]bool{}
	in := &ec2.DescribeRouteTablesInput{Filters: n.filters(nil)}
	err := eachPage(ctx, n.routeTables, in, &in.NextToken, func(out *ec2.DescribeRouteTablesOutput) *string {
		for _, table := range out.RouteTables {
			routes := slices.ContainsFunc(table.Routes, func(r types.Route) bool { return strings.HasPrefix(aws.ToString(r.GatewayId), "igw-") })
			for _, association := range table.Associations {
				if subnet := aws.ToString(association.SubnetId); subnet != "" || aws.ToBool(association.Main) {
					public[subnet] = routes
				}
			}
		}
		return out.NextToken
	})
	return public, err
}

func (n *network) Interfaces(ctx context.Context, filter string, values []string) (found []cloud.Interface, err error) {
	for batch := range slices.Chunk(values, maxFilterValues) {
		in := &ec2.DescribeNetworkInterfacesInput{Filters: n.filters(map[string][]string{filter: batch})}
		if err := eachPage(ctx, n.interfaces, in, &in.NextToken, func(out *ec2.DescribeNetworkInterfacesOutput) *string {
			for _, one := range out.NetworkInterfaces {
				found = append(found, readInterface(one))
			}
			return out.NextToken
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func readInterface(from types.NetworkInterface) (one cloud.Interface) {
	if at := from.Attachment; at != nil {
		one.Instance = aws.ToString(at.InstanceId)
		one.Primary = aws.ToInt32(at.DeviceIndex) == 0
	}
	add := func(text string) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			one.Addresses = append(one.Addresses, prefix)
		}
	}
	for _, address := range from.PrivateIpAddresses {
		add(aws.ToString(address.PrivateIpAddress) + "/32")
	}
	for _, address := range from.Ipv6Addresses {
		add(aws.ToString(address.Ipv6Address) + "/128")
	}
	for _, prefix := range from.Ipv4Prefixes {
		add(aws.ToString(prefix.Ipv4Prefix))
	}
	for _, prefix := range from.Ipv6Prefixes {
		add(aws.ToString(prefix.Ipv6Prefix))
	}
	for _, group := range from.Groups {
		one.Groups = append(one.Groups, aws.ToString(group.GroupId))
	}
	return one
}

func (n *network) SecurityGroups(ctx context.Context, filters map[string][]string) (groups []cloud.SecurityGroup, err error) {
	in := &ec2.DescribeSecurityGroupsInput{Filters: n.filters(filters)}
	err = eachPage(ctx, n.groups, in, &in.NextToken, func(out *ec2.DescribeSecurityGroupsOutput) *string {
		for _, g := range out.SecurityGroups {
			groups = append(groups, cloud.SecurityGroup{
				ID: aws.ToString(g.GroupId), Name: aws.ToString(g.GroupName), Tags: readTags(g.Tags), Permissions: readPermissions(g.IpPermissions),
			})
		}
		return out.NextToken
	})
	return groups, err
}

func (n *network) CreateSecurityGroup(ctx context.Context, name, description string, tags cloud.Tags) (string, error) {
	out, err := n.createGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &n.vpc, GroupName: &name, Description: &description,
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeSecurityGroup, Tags: writeTags(tags)}},
	})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.GroupId), nil
}

func (n *network) DeleteSecurityGroup(ctx context.Context, id string) error {
	_, err := n.deleteGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return err
}

func (n *network) Authorize(ctx context.Context, id string, permissions []cloud.Permission) error {
	_, err := n.authorize(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: writePermissions(permissions)})
	return err
}

func (n *network) Revoke(ctx context.Context, id string, permissions []cloud.Permission) error {
	_, err := n.revoke(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &id, IpPermissions: writePermissions(permissions)})
	return err
}

func (n *network) Tag(ctx context.Context, id string, tags cloud.Tags) error {
	_, err := n.createTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: writeTags(tags)})
	return err
}

func (n *network) Untag(ctx context.Context, id string, keys []string) error {
	in := &ec2.DeleteTagsInput{Resources: []string{id}}
	for _, key := range keys {
		in.Tags = append(in.Tags, types.Tag{Key: &key})
	}
	_, err := n.deleteTags(ctx, in)
	return err
}

func readTags(list []types.Tag) cloud.Tags {
	tags := cloud.Tags{}
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

func writeTags(tags cloud.Tags) (list []types.Tag) {
	for key, value := range tags {
		list = append(list, types.Tag{Key: &key, Value: &value})
	}
	return list
}

func readPermissions(list []types.IpPermission) (permissions []cloud.Permission) {
	for _, p := range list {
		add := func(source, description *string) {
			permissions = append(permissions, cloud.Permission{
				Protocol: aws.ToString(p.IpProtocol), From: aws.ToInt32(p.FromPort), To: aws.ToInt32(p.ToPort),
				Source: aws.ToString(source), Description: aws.ToString(description),
			})
		}
		for _, source := range p.IpRanges {
			add(source.CidrIp, source.Description)
		}
		for _, source := range p.Ipv6Ranges {
			add(source.CidrIpv6, source.Description)
		}
		for _, source := range p.UserIdGroupPairs {
			add(source.GroupId, source.Description)
		}
		for _, source := range p.PrefixListIds {
			add(source.PrefixListId, source.Description)
		}
	}
	return permissions
}

func writePermissions(permissions []cloud.Permission) (list []types.IpPermission) {
	for _, p := range permissions {
		one := types.IpPermission{IpProtocol: &p.Protocol}
		if p.Protocol != "-1" {
			one.FromPort = &p.From
			one.ToPort = &p.To
		}
		var description *string
		if p.Description != "" {
			description = &p.Description
		}
		switch {
		case strings.HasPrefix(p.Source, "sg-"):
			one.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &p.Source, Description: description}}
		case strings.HasPrefix(p.Source, "pl-"):
			one.PrefixListIds = []types.PrefixListId{{PrefixListId: &p.Source, Description: description}}
		case strings.Contains(p.Source, ":"):
			one.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: &p.Source, Description: description}}
		default:
			one.IpRanges = []types.IpRange{{CidrIp: &p.Source, Description: description}}
		}
		list = append(list, one)
	}
	return list
}
