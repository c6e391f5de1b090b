package wanted

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	useAnnotation      = "use-annotation"
	maxForwardGroups   = 5
	maxWeight          = 999
	maxFixedBodyLength = 1024
)

var fixedStatus = regexp.MustCompile(`^[245]\d\d$`)

// actionSpec is the JSON of an actions annotation.
type actionSpec struct {
	Type                types.ActionTypeEnum
	TargetGroupARN      string
	TargetGroupName     string
	RedirectConfig      *types.RedirectActionConfig
	FixedResponseConfig *types.FixedResponseActionConfig
	ForwardConfig       *forwardSpec
}

type forwardSpec struct {
	TargetGroups                []destination
	TargetGroupStickinessConfig *types.TargetGroupStickinessConfig
}

// destination is a Service's port, or a target group that somebody else keeps.
type destination struct {
	ServiceName     string
	ServicePort     intstr.IntOrString
	TargetGroupARN  string
	TargetGroupName string
	Weight          *int32
}

// Fixed answers with a status and no body.
func Fixed(status string) Answer {
	return Answer{Actions: []types.Action{{
		Type:                types.ActionTypeEnumFixedResponse,
		FixedResponseConfig: &types.FixedResponseActionConfig{StatusCode: &status, ContentType: aws.String("text/plain")},
	}}}
}

// Unavailable answers 503.
func Unavailable() Answer { return Fixed("503") }

// Redirect fills in the defaults that AWS reads back.
func Redirect(to types.RedirectActionConfig) Answer {
	to.Protocol = cmp.Or(to.Protocol, new("#{protocol}"))
	to.Host = cmp.Or(to.Host, new("#{host}"))
	to.Port = cmp.Or(to.Port, new("#{port}"))
	to.Path = cmp.Or(to.Path, new("/#{path}"))
	to.Query = cmp.Or(to.Query, new("#{query}"))
	return Answer{Actions: []types.Action{{Type: types.ActionTypeEnumRedirect, RedirectConfig: &to}}}
}

// Redirection returns nil unless the answer redirects.
func (a Answer) Redirection() *types.RedirectActionConfig {
	return a.Actions[len(a.Actions)-1].RedirectConfig
}

// LoopsOn reports whether the answer redirects a listener's requests to themselves.
func (a Answer) LoopsOn(port int32, protocol types.ProtocolEnum, host string) bool {
	to := a.Redirection()
	if to == nil {
		return false
	}
	sameTarget := *to.Path == "/#{path}" && *to.Query == "#{query}"
	sameHost := *to.Host == "#{host}" || *to.Host == host
	sameProtocol := *to.Protocol == "#{protocol}" || *to.Protocol == string(protocol)
	samePort := *to.Port == "#{port}" || *to.Port == strconv.Itoa(int(port))
	return sameTarget && sameHost && sameProtocol && samePort
}

func (r *router) missing(at, remedy, format string, args ...any) Answer {
	r.Findings.Add(report.Refusef(reason.BackendNotFound, at, format+", so this backend answers 503", args...).Fix("%s", remedy))
	return Unavailable()
}

// answerFor reads a backend. A bad one is reported, and answers 503. It fails only if the cluster cannot be read.
func (r *router) answerFor(backend *netv1.IngressBackend, at string) (Answer, error) {
	service := backend.Service
	if service == nil {
		return r.missing(at, "name a Service", "a resource cannot be a backend"), nil
	}
	if service.Port.Name != useAnnotation {
		port := intstr.FromInt32(service.Port.Number)
		if service.Port.Name != "" {
			port = intstr.FromString(service.Port.Name)
		}
		return r.forward(&forwardSpec{TargetGroups: []destination{{ServiceName: service.Name, ServicePort: port}}}, at)
	}
	a := annotations{member: r.Member}
	name := "actions." + service.Name
	if _, ok := a.lookup(name); !ok {
		return r.missing(at, "add it", "there is no annotation %s", annotation.Prefix+name), nil
	}
	var spec actionSpec
	if !a.decode(name, &spec) {
		return Unavailable(), nil
	}
	if err := spec.complete(); err != nil {
		a.invalid(name, "correct the action", "%v", err)
		return Unavailable(), nil
	}
	switch spec.Type {
	case types.ActionTypeEnumRedirect:
		return r.authenticated(Redirect(*spec.RedirectConfig), nil)
	case types.ActionTypeEnumFixedResponse:
		return r.authenticated(Answer{Actions: []types.Action{{Type: spec.Type, FixedResponseConfig: spec.FixedResponseConfig}}}, nil)
	default:
		return r.forward(spec.ForwardConfig, annotation.Field(name))
	}
}

// complete checks the action, and turns the short form of a forward into the long one.
func (s *actionSpec) complete() error {
	switch s.Type {
	case types.ActionTypeEnumRedirect:
		if s.RedirectConfig == nil || !slices.Contains(s.RedirectConfig.StatusCode.Values(), s.RedirectConfig.StatusCode) {
			return errors.New("a redirect needs a redirectConfig whose statusCode is HTTP_301 or HTTP_302")
		}
	case types.ActionTypeEnumFixedResponse:
		if !isValidFixedResponse(s.FixedResponseConfig) {
			return errors.New("a fixed response needs a fixedResponseConfig with a statusCode of 2XX, 4XX or 5XX, and a body of at most 1024 bytes")
		}
		s.FixedResponseConfig.ContentType = cmp.Or(s.FixedResponseConfig.ContentType, new("text/plain"))
	case types.ActionTypeEnumForward:
		if s.ForwardConfig == nil {
			s.ForwardConfig = &forwardSpec{TargetGroups: []destination{{TargetGroupARN: s.TargetGroupARN, TargetGroupName: s.TargetGroupName}}}
		}
		return s.ForwardConfig.check()
	default:
		return fmt.Errorf("the type %q is none of forward, redirect and fixed-response", s.Type)
	}
	return nil
}

func isValidFixedResponse(c *types.FixedResponseActionConfig) bool {
	if c == nil {
		return false
	}
	return fixedStatus.MatchString(aws.ToString(c.StatusCode)) && len(aws.ToString(c.MessageBody)) <= maxFixedBodyLength
}

func (s *forwardSpec) check() error {
	if len(s.TargetGroups) == 0 || len(s.TargetGroups) > maxForwardGroups {
		return fmt.Errorf("a forward needs 1 to %d target groups", maxForwardGroups)
	}
	for _, to := range s.TargetGroups {
		given := lists.Without([]string{to.ServiceName, to.TargetGroupARN, to.TargetGroupName}, []string{""})
		if len(given) != 1 {
			return errors.New("each target group needs one of serviceName, targetGroupARN and targetGroupName")
		}
		weight := aws.ToInt32(to.Weight)
		lacksWeight := to.Weight == nil && len(s.TargetGroups) > 1
		if lacksWeight || weight < 0 || weight > maxWeight {
			return fmt.Errorf("each of several target groups needs a weight from 0 to %d", maxWeight)
		}
	}
	return nil
}

func (r *router) forward(spec *forwardSpec, at string) (Answer, error) {
	config := &types.ForwardActionConfig{TargetGroupStickinessConfig: spec.TargetGroupStickinessConfig}
	var services []*corev1.Service
	for _, to := range spec.TargetGroups {
		group := cmp.Or(to.TargetGroupARN, to.TargetGroupName)
		if to.ServiceName != "" {
			service, err := r.in.Services.Get(r.Object.Namespace, to.ServiceName)
			if errors.Is(err, read.ErrNotFound) {
				return r.missing(at, "create it", "there is no Service %s", to.ServiceName), nil
			} else if err != nil {
				return Answer{}, err
			}
			port := PortOf(service, to.ServicePort.String())
			if port == nil {
				return r.missing(at, "name one of its TCP ports", "the Service %s has no port %s", to.ServiceName, to.ServicePort.String()), nil
			}
			r.checkService(service)
			group = r.targetGroupFor(service, port, at)
			services = append(services, service)
		}
		config.TargetGroups = append(config.TargetGroups, types.TargetGroupTuple{TargetGroupArn: &group, Weight: cmp.Or(to.Weight, aws.Int32(1))})
	}
	return r.authenticated(Answer{Actions: []types.Action{{Type: types.ActionTypeEnumForward, ForwardConfig: config}}}, services)
}

// PortOf finds a TCP port by its name or number.
func PortOf(service *corev1.Service, name string) *corev1.ServicePort {
	return PortWith(service, name, corev1.ProtocolTCP)
}

// PortWith finds a port of one protocol by its name or number.
func PortWith(service *corev1.Service, name string, protocol corev1.Protocol) *corev1.ServicePort {
	for i, port := range service.Spec.Ports {
		isNamed := port.Name == name || strconv.Itoa(int(port.Port)) == name
		if isNamed && cmp.Or(port.Protocol, corev1.ProtocolTCP) == protocol {
			return &service.Spec.Ports[i]
		}
	}
	return nil
}
