package resolve

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (r *Resolver) resolveTrustStores(ctx context.Context, m *wanted.Member) error {
	for _, port := range lists.SortedKeys(m.Ports) {
		check := wanted.ParseClientCheck(m.Settings[annotation.MutualTLSOf(port)])
		name := check.TrustStore
		if name == "" || cloud.IsARN(name) {
			continue
		}
		if _, asked := r.trustStores[name]; !asked {
			out, err := r.ELB.DescribeTrustStores(ctx, &elb.DescribeTrustStoresInput{Names: []string{name}})
			if cloud.Ignore(err, "TrustStoreNotFound", "ValidationError") != nil {
				return err
			}
			r.trustStores[name] = ""
			if err == nil && len(out.TrustStores) > 0 {
				r.trustStores[name] = aws.ToString(out.TrustStores[0].TrustStoreArn)
			}
		}
		check.TrustStore = r.trustStores[name]
		if check.TrustStore == "" {
			m.FailMutualTLS(port, report.Refusef(reason.Invalid, annotation.Field(annotation.MutualTLS), "there is no trust store %q", name).Fix("create it, or correct the name"))
		} else {
			m.Set(annotation.MutualTLSOf(port), check.String())
		}
	}
	return nil
}

func (r *Resolver) resolveWebACL(ctx context.Context, m *wanted.Member) (err error) {
	name := m.Settings[annotation.WebACL]
	if name == "" || name == annotation.NoACL || cloud.IsARN(name) {
		return nil
	}
	if r.webACLs == nil {
		r.webACLs, err = r.Firewall.ACLs(ctx)
		if err != nil && !cloud.IsFirewallRefusal(err) {
			return err
		}
	}
	delete(m.Settings, annotation.WebACL)
	m.Set(annotation.WebACL, r.webACLs[name])
	if m.Settings[annotation.WebACL] == "" {
		m.RejectAnnotation(annotation.WebACLName, "create it, or correct the name", "the regional web ACL %q is %s", name, cmp.Or(cloud.Code(err), "not found"))
	}
	return nil
}

func (r *Resolver) resolveSecurityGroups(ctx context.Context, m *wanted.Member) error {
	var ids []string
	for _, name := range annotation.SplitList(m.Settings[annotation.SecurityGroups]) {
		filters := []string{"tag:Name", "group-name"}
		if strings.HasPrefix(name, "sg-") {
			filters = []string{"group-id"}
		}
		found := r.namedGroups[name]
		for _, filter := range filters {
			if len(found) > 0 || strings.ContainsAny(name, "*?") {
				break
			}
			var err error
			found, err = r.Network.SecurityGroups(ctx, map[string][]string{filter: {name}})
			if err != nil {
				return err
			}
		}
		r.namedGroups[name] = found
		if len(found) != 1 {
			delete(m.Settings, annotation.SecurityGroups)
			m.RejectAnnotation(annotation.SecurityGroups, "give the ID or name of one", "%d security groups of %s match %q", len(found), r.VPC, name)
			return nil
		}
		ids = append(ids, found[0].ID)
	}
	m.SetList(annotation.SecurityGroups, ids)
	return nil
}
