package wanted

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const trafficPort = "traffic-port"

var successCodes = regexp.MustCompile(`^\d+(-\d+)?(,\d+(-\d+)?)*$`)

// TargetGroup is the target group of one Service's port, for one Ingress.
type TargetGroup struct {
	elb.CreateTargetGroupInput
	Owner      *Member
	Tags       cloud.Tags
	Attributes map[string]string
	// UpstreamIDs are the tags by which AWS's controller may have marked the same group.
	UpstreamIDs []string
}

func (r *router) targetGroupFor(service *corev1.Service, port *corev1.ServicePort, at string) string {
	a := annotations{member: r.Member, service: service}
	g := a.newWantedGroup(r.in.Class.Config, service, port, at)
	g.Protocol = types.ProtocolEnum(cmp.Or(a.choice("backend-protocol", "HTTP", "HTTPS"), "HTTP"))
	g.ProtocolVersion = new(cmp.Or(a.choice("backend-protocol-version", "HTTP1", "HTTP2", "GRPC"), "HTTP1"))
	g.readHealthCheck(a)
	for _, name := range []string{g.Tags[naming.TagPort], port.Name} {
		g.UpstreamIDs = append(g.UpstreamIDs, r.ID+"-"+service.Name+":"+name)
	}
	return g.addTo(r.in.Class.Config, r.key)
}

// newWantedGroup reads what the target groups of both kinds of load balancer have.
func (a annotations) newWantedGroup(cfg *config.Config, service *corev1.Service, port *corev1.ServicePort, at string) *TargetGroup {
	m := a.member
	g := &TargetGroup{Owner: m, Attributes: a.pairs("target-group-attributes")}
	g.VpcId = &cfg.VPC
	g.IpAddressType = types.TargetGroupIpAddressTypeEnumIpv4
	g.TargetType = types.TargetTypeEnum(a.targetType(cfg))
	if families := service.Spec.IPFamilies; len(families) > 0 && families[0] == corev1.IPv6Protocol {
		g.IpAddressType = types.TargetGroupIpAddressTypeEnumIpv6
	}
	// Each target carries its own port, so this one only has to be valid.
	g.Port = new(max(g.portFor(port), 1))
	if g.TargetType == types.TargetTypeEnumInstance && port.NodePort == 0 && !m.Held {
		m.Hold(report.Refusef("NoNodePort", at, "the Service %s has no node port for instance targets", service.Name).Fix("give it one, or set the target type to ip"))
	}
	asked := naming.Merged(annotations{member: m}.tags(), a.tags(), cfg.Defaults.Tags)
	g.Tags = naming.Merged(naming.UserTags(asked), cloud.Tags{
		naming.TagIngress:    m.ID,
		naming.TagService:    naming.IDOf(service),
		naming.TagPort:       strconv.Itoa(int(port.Port)),
		naming.TagNodeLabels: a.nodeLabels(),
	})
	return g
}

func (a annotations) targetType(cfg *config.Config) string {
	return cmp.Or(a.choice(annotation.TargetType, "instance", "ip"), cfg.Defaults.TargetType, "instance")
}

// addTo gives the group to its owner, and returns its name, which covers all that AWS cannot change afterwards.
func (g *TargetGroup) addTo(cfg *config.Config, key string) string {
	g.Name = new(cfg.NameFor(g.Tags[naming.TagService], key, g.Owner.ID, g.Tags[naming.TagPort], string(g.TargetType), string(g.Protocol), aws.ToString(g.ProtocolVersion), string(g.IpAddressType)))
	g.Tags = naming.Merged(g.Tags, cfg.StackTags(key))
	g.Owner.TargetGroups[*g.Name] = g
	return *g.Name
}

// portFor returns 0 for a target port that has only a name.
func (g *TargetGroup) portFor(port *corev1.ServicePort) int32 {
	if g.TargetType == types.TargetTypeEnumInstance {
		return port.NodePort
	}
	return port.TargetPort.IntVal
}

// nodeLabels returns target-node-labels as a tag's value, with spaces in place of the commas that a tag cannot hold.
func (a annotations) nodeLabels() string {
	const name = "target-node-labels"
	set := labels.Set(a.pairs(name))
	if _, err := labels.ValidatedSelectorFromSet(set); err != nil || len(set.String()) > naming.MaxTagValue {
		a.invalid(name, "write up to 256 characters of label=value,label=value", "%q is not a set of labels", set.String())
	}
	return strings.ReplaceAll(set.String(), ",", " ")
}

func (g *TargetGroup) readHealthCheck(a annotations) {
	path := "/"
	codes := "200"
	grpc := *g.ProtocolVersion == "GRPC"
	if grpc {
		path = "/AWS.ALB/healthcheck"
		codes = "12"
	}
	path = a.text("healthcheck-path", path)
	if !strings.HasPrefix(path, "/") {
		a.invalid("healthcheck-path", "start it with /", "%q is not a path", path)
	}
	codes = a.text("success-codes", codes)
	if !successCodes.MatchString(codes) {
		a.invalid("success-codes", "write it like 200,201 or 200-299", "%q is not a list of codes", codes)
	}
	g.HealthCheckPath = &path
	g.Matcher = &types.Matcher{HttpCode: &codes}
	if grpc {
		g.Matcher = &types.Matcher{GrpcCode: &codes}
	}
	g.HealthCheckProtocol = cmp.Or(types.ProtocolEnum(a.choice("healthcheck-protocol", "HTTP", "HTTPS")), g.Protocol)
	g.HealthCheckIntervalSeconds = new(a.number("healthcheck-interval-seconds", 15, 5, 300))
	belowInterval := *g.HealthCheckIntervalSeconds - 1
	g.HealthCheckTimeoutSeconds = new(a.number("healthcheck-timeout-seconds", min(5, belowInterval), 2, min(120, belowInterval)))
	g.HealthyThresholdCount = new(a.number("healthy-threshold-count", 2, 2, 10))
	g.UnhealthyThresholdCount = new(a.number("unhealthy-threshold-count", 2, 2, 10))

	g.readHealthCheckPort(a, a.service, trafficPort)
}

func (g *TargetGroup) readHealthCheckPort(a annotations, service *corev1.Service, fallback string) {
	const name = "healthcheck-port"
	port := a.text(name, fallback)
	if number, err := strconv.ParseInt(port, 10, 32); err == nil {
		port = strconv.Itoa(int(a.number(name, int32(number), 1, cloud.MaxPort)))
	} else if named := PortOf(service, port); named != nil && g.portFor(named) != 0 {
		port = strconv.Itoa(int(g.portFor(named)))
	} else if port != trafficPort {
		a.invalid(name, "use traffic-port, a number, or the name of a Service port that leads to a number", "%q is not a port", port)
	}
	g.HealthCheckPort = aws.String(port)
}
