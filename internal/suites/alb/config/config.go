package config

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
)

// The usual values of settings.
const (
	// DefaultSSLPolicy allows TLS 1.2 and 1.3.
	DefaultSSLPolicy    = "ELBSecurityPolicy-TLS13-1-2-2021-06"
	DefaultServiceClass = "service.k8s.aws/nlb"
)

// Config is what the suite's flags set.
type Config struct {
	Cluster, VPC string
	// Trusted may join other namespaces' groups.
	Trusted tenancy.Trusted
	// Hold is how long a group stays its owner's after the owner's last Ingress has left.
	Hold     time.Duration
	Watched  tenancy.Watched
	Defaults Defaults
	// TakeOver adopts the load balancers that the AWS Load Balancer Controller made for this cluster.
	TakeOver bool
	// BackendGroup replaces the security group that is made for all load balancers to share.
	BackendGroup string
	// ServiceClass is the loadBalancerClass of the Services that are served.
	ServiceClass string
	// Poll is how often something that AWS is still doing is looked at. It defaults to 5 s.
	Poll time.Duration
}

// Defaults apply where no annotation says otherwise, but Tags always do. A zero field has the usual value.
type Defaults struct {
	Scheme, TargetType, SSLPolicy string
	Tags                          cloud.Tags
}

// PollInterval is the wait for something that AWS is still doing.
func (c *Config) PollInterval() time.Duration { return cmp.Or(c.Poll, 5*time.Second) }

// SlowPollInterval is the wait for what a person has to mend in AWS, such as a quota or a certificate.
func (c *Config) SlowPollInterval() time.Duration { return 12 * c.PollInterval() }

// NameFor makes a name of at most 32 characters from "namespace/name" or a group's name.
func (c *Config) NameFor(readable string, identity ...string) string {
	parts := strings.SplitN(readable, "/", 2)
	room := 17
	if len(parts) > 1 {
		room = 8
	}
	for i, part := range parts {
		part = notAlphanumeric.ReplaceAllString(part, "")
		parts[i] = part[:min(len(part), room)]
	}
	return "k8s-" + strings.Join(parts, "-") + "-" + naming.Digest(10, append([]string{"signalbox", c.Cluster, c.VPC, readable}, identity...)...)
}

// ClusterTags returns the tags that mark a resource as this cluster's.
func (c *Config) ClusterTags() cloud.Tags {
	return cloud.Tags{naming.TagCluster: c.Cluster, naming.TagVPC: c.VPC}
}

// StackTags returns the tags that mark a resource as one stack's.
func (c *Config) StackTags(key string) cloud.Tags {
	return naming.Merged(c.ClusterTags(), cloud.Tags{naming.TagStack: key})
}

// BackendTags returns the tags of the security group that load balancers share.
func (c *Config) BackendTags() cloud.Tags {
	return naming.Merged(c.ClusterTags(), cloud.Tags{naming.TagBackend: "true"})
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)
