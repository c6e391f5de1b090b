package observe

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/pkg/provision"
)

const (
	// indexTimeout is short, since a private cluster may have no route to the Tagging API.
	indexTimeout = 10 * time.Second
	// indexRetry is how long the Tagging API is left alone after it could not be used.
	indexRetry = time.Hour
	// scanLife lets the first passes of all stacks share one scan.
	scanLife = time.Minute
)

// Finder looks resources up in the whole VPC, whichever stack they belong to.
type Finder struct {
	clients cloud.Clients
	vpc     string
	scan    *AccountScan
}

// NewFinder takes a scan that all finders of the account share.
func NewFinder(clients cloud.Clients, vpc string, scan *AccountScan) *Finder {
	return &Finder{clients: clients, vpc: vpc, scan: scan}
}

// AccountScan stands in for the Tagging API, with a list of all load balancers and target groups.
type AccountScan struct {
	mu                sync.Mutex
	indexFailed, read time.Time
	resources         []*stack.Resource
}

// Tagged returns the tags, by ARN, of the load balancers and target groups that have all these. It may lag.
func (f *Finder) Tagged(ctx context.Context, tags cloud.Tags) (map[string]cloud.Tags, error) {
	scan := f.scan
	scan.mu.Lock()
	defer scan.mu.Unlock()
	if time.Since(scan.indexFailed) > indexRetry {
		short, cancel := context.WithTimeout(ctx, indexTimeout)
		defer cancel()
		found, err := f.clients.Index.Tagged(short, tags)
		// An error with no code is one where AWS gave no answer.
		unusable := ctx.Err() == nil && cloud.Is(err, "", "AccessDenied", "AccessDeniedException")
		if !unusable {
			return found, err
		}
		scan.indexFailed = time.Now()
	}
	if time.Since(scan.read) > scanLife {
		resources, err := f.allResources(ctx)
		if err != nil {
			return nil, err
		}
		scan.resources = resources
		scan.read = time.Now()
	}
	found := map[string]cloud.Tags{}
	for _, r := range scan.resources {
		if naming.HasAll(r.Tags, tags) {
			found[r.ARN] = r.Tags
		}
	}
	return found, nil
}

func (f *Finder) allResources(ctx context.Context) (resources []*stack.Resource, err error) {
	balancers, err := f.AllBalancers(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range balancers {
		resources = append(resources, &stack.Resource{ARN: aws.ToString(b.LoadBalancerArn)})
	}
	groups, err := f.FindTargetGroups(ctx, &elb.DescribeTargetGroupsInput{PageSize: aws.Int32(pageSize)})
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if aws.ToString(g.VpcId) == f.vpc {
			resources = append(resources, &g.Resource)
		}
	}
	return resources, f.ReadTags(ctx, resources...)
}

// AllBalancers lists those of the VPC.
func (f *Finder) AllBalancers(ctx context.Context) (all []types.LoadBalancer, err error) {
	pages := elb.NewDescribeLoadBalancersPaginator(f.clients.ELB, &elb.DescribeLoadBalancersInput{PageSize: aws.Int32(pageSize)})
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, out.LoadBalancers...)
	}
	return slices.DeleteFunc(all, func(b types.LoadBalancer) bool { return aws.ToString(b.VpcId) != f.vpc }), nil
}

// FindBalancer returns nil only if AWS says that there is none.
func (f *Finder) FindBalancer(ctx context.Context, in *elb.DescribeLoadBalancersInput) (*stack.Balancer, error) {
	out, err := f.clients.ELB.DescribeLoadBalancers(ctx, in)
	if err != nil || len(out.LoadBalancers) == 0 {
		return nil, cloud.Ignore(err, cloud.NoBalancer)
	}
	found := stack.NewBalancer(out.LoadBalancers[0], nil)
	return found, f.ReadTags(ctx, &found.Resource)
}

// FindTargetGroups reads all pages, without tags. It finds none if one that is asked for does not exist.
func (f *Finder) FindTargetGroups(ctx context.Context, in *elb.DescribeTargetGroupsInput) (found []*stack.TargetGroup, err error) {
	pages := elb.NewDescribeTargetGroupsPaginator(f.clients.ELB, in)
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, cloud.Ignore(err, cloud.NoTargetGroup)
		}
		for _, g := range out.TargetGroups {
			found = append(found, &stack.TargetGroup{TargetGroup: g, Resource: stack.Resource{ARN: aws.ToString(g.TargetGroupArn)}})
		}
	}
	return found, nil
}

// ReadTags fills in the resources' tags.
func (f *Finder) ReadTags(ctx context.Context, resources ...*stack.Resource) error {
	for batch := range slices.Chunk(resources, arnsPerCall) {
		byARN := map[string]cloud.Tags{}
		for _, r := range batch {
			r.Tags = cloud.Tags{}
			byARN[r.ARN] = r.Tags
		}
		out, err := f.clients.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: lists.SortedKeys(byARN)})
		if err != nil {
			return err
		}
		for _, description := range out.TagDescriptions {
			for _, tag := range description.Tags {
				byARN[aws.ToString(description.ResourceArn)][aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
		}
	}
	return nil
}

// findExistingGroups finds those of the ARNs that exist. One that has gone fails the whole call, so it then asks for each half.
func (f *Finder) findExistingGroups(ctx context.Context, arns []string) ([]*stack.TargetGroup, error) {
	found, err := f.FindTargetGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: arns})
	if err != nil || len(found) > 0 || len(arns) == 1 {
		return found, err
	}
	found, err = f.findExistingGroups(ctx, arns[:len(arns)/2])
	if err != nil {
		return nil, err
	}
	more, err := f.findExistingGroups(ctx, arns[len(arns)/2:])
	return append(found, more...), err
}

// Remotes lists the resources of every stack that has the cluster's own tags.
func (f *Finder) Remotes(ctx context.Context, own cloud.Tags) (found []provision.Remote, err error) {
	add := func(id string, tags cloud.Tags) {
		if key := tags[naming.TagStack]; key != "" && naming.HasAll(tags, own) {
			remote := provision.Remote{Key: key, ID: id}
			if namespace, _, ungrouped := strings.Cut(key, "/"); ungrouped {
				remote.Namespace = namespace
			}
			found = append(found, remote)
		}
	}
	tagged, err := f.Tagged(ctx, own)
	if err != nil {
		return nil, err
	}
	for _, arn := range lists.SortedKeys(tagged) {
		add(arn, tagged[arn])
	}
	groups, err := f.clients.Network.SecurityGroups(ctx, naming.TagFilters(own))
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		add(group.ID, group.Tags)
	}
	return found, nil
}
