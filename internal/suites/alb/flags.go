package alb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// Flags are the suite's flags.
type Flags struct {
	// Connect is called only if the suite runs.
	Connect cloud.Connect

	account Account
}

// BindFlags implements setup.Flags.
func (f *Flags) BindFlags(o *setup.Options) {
	fs := o.Group("AWS load balancers")
	fs.StringVar(&f.account.VPC, "aws-vpc-id", "", "VPC of the load balancers. The region and credentials come from the AWS SDK's usual settings.")
	a := &f.account
	defaults := &f.account.Defaults
	fs.StringVar(&a.Cluster, "aws-cluster-name", "", "The cluster's name in AWS tags, if it is not --cluster-name.")
	fs.BoolVar(&a.TakeOver, "aws-take-over", false, "Take over the load balancers that the AWS Load Balancer Controller made for this cluster. Stop that controller first.")
	fs.StringVar(&a.ServiceClass, "load-balancer-class", config.DefaultServiceClass, "loadBalancerClass of the Services that get a Network Load Balancer.")
	fs.StringVar(&a.BackendGroup, "backend-security-group", "", "ID of the security group that all load balancers get, and that their targets admit. Without it, one is made.")
	fs.StringVar(&defaults.Scheme, "default-load-balancer-scheme", "internal", "Or internet-facing. A change replaces the Application Load Balancers that name no scheme.")
	fs.StringVar(&defaults.TargetType, "default-target-type", "instance", "Or ip.")
	fs.StringVar(&defaults.SSLPolicy, "default-ssl-policy", config.DefaultSSLPolicy, "TLS policy of the listeners that name none.")
	fs.StringToStringVar(&defaults.Tags, "default-tags", nil, "Tags, as key=value,key=value, for every AWS resource. They win over annotations.")
}

// Complete implements setup.Flags.
func (f *Flags) Complete(o *setup.Options) error {
	if !o.Runs("alb") || o.Offline {
		return nil
	}
	a := &f.account
	named := f.account.Cluster != "" || o.FlagSet.Changed("cluster-name")
	a.Cluster = cmp.Or(a.Cluster, o.ClusterName)
	a.Trusted = o.Trusted
	a.Hold = o.Model.HostHold
	a.Watched = o.Runtime.Namespaces
	if err := naming.CheckTags(a.Defaults.Tags); err != nil {
		return fmt.Errorf("--default-tags: %w", err)
	}
	switch {
	case !named:
		return errors.New("the alb suite needs --cluster-name or --aws-cluster-name, since it deletes load balancers by that name; give each cluster its own")
	case !regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,99}$`).MatchString(a.Cluster):
		return fmt.Errorf("the cluster's name %q cannot go into an AWS tag; use up to 100 letters, digits, dots, hyphens and underscores", a.Cluster)
	case a.Defaults.Scheme != "internal" && a.Defaults.Scheme != "internet-facing":
		return fmt.Errorf("--default-load-balancer-scheme: %q is unknown; use internal or internet-facing", a.Defaults.Scheme)
	case a.Defaults.TargetType != "instance" && a.Defaults.TargetType != "ip":
		return fmt.Errorf("--default-target-type: %q is unknown; use instance or ip", a.Defaults.TargetType)
	case !strings.HasPrefix(a.Defaults.SSLPolicy, "ELBSecurityPolicy-"):
		return fmt.Errorf("--default-ssl-policy: %q is not a policy's name, such as %s", a.Defaults.SSLPolicy, config.DefaultSSLPolicy)
	case !regexp.MustCompile(`^(sg-[0-9a-f]+)?$`).MatchString(a.BackendGroup):
		return fmt.Errorf("--backend-security-group: %q is not an ID, such as sg-0a1b2c3d", a.BackendGroup)
	case !regexp.MustCompile(`^vpc-[0-9a-f]+$`).MatchString(f.account.VPC):
		return fmt.Errorf("the alb suite needs --aws-vpc-id, such as vpc-0a1b2c3d, and has %q", f.account.VPC)
	case f.Connect == nil:
		return errors.New("this program is built without AWS clients; run the alb suite with signalbox manager")
	}
	var err error
	f.account.Clients, err = f.Connect(context.Background(), f.account.VPC)
	return err
}

// Provide implements setup.Flags.
func (f *Flags) Provide(rt *suite.Runtime, _ *setup.Options) error {
	suite.Provide(rt, &f.account)
	return nil
}
