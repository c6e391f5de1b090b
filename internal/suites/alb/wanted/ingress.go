package wanted

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	className       = "alb"
	classController = "ingress.k8s.aws/alb"
	classAnnotation = "kubernetes.io/ingress.class"
)

// Ingress is an Ingress of a pass, with its status and findings.
type Ingress = provision.Member[netv1.Ingress, netv1.IngressStatus]

// IngressReader reads Ingresses, and the objects that they name.
type IngressReader struct {
	Class    ClassReader
	Services read.Reader[corev1.Service]
	Secrets  read.Reader[corev1.Secret]
}

// HasIPTargets reports whether the Ingress sends requests to the addresses of the Service's pods. It reads no Secret.
func (in IngressReader) HasIPTargets(ingress *netv1.Ingress, service *corev1.Service) bool {
	m := IngressMember(&Ingress{Object: ingress})
	m.override(in.Class.ParamsOf(ingress))
	r := &router{Member: m, in: in, backendsOnly: true}
	_ = r.readRoutes() // A failed read finds no target group.
	for _, g := range m.TargetGroups {
		if g.Tags[naming.TagService] == naming.IDOf(service) && g.TargetType == types.TargetTypeEnumIp {
			return true
		}
	}
	return false
}

// ReadMembers reads the Ingresses of one key. It fails only if the cluster cannot be read.
func (in IngressReader) ReadMembers(objects []*Ingress, key string) (members []*Member, err error) {
	for _, object := range objects {
		m := IngressMember(object)
		params := in.Class.ParamsOf(object.Object)
		m.override(params)
		m.checkGroupAndClass(key, params)
		m.checkUnsupported()
		m.readListeners()
		m.readSettings()
		m.readMutualTLS()
		m.readProtections()
		if err := (&router{Member: m, key: key, in: in}).readRoutes(); err != nil {
			return nil, fmt.Errorf("reading the backends of %s: %w", m.ID, err)
		}
		members = append(members, m)
	}
	return members, nil
}

// IngressMember returns a member with the Ingress's annotations, none of which has been read yet.
func IngressMember(o *Ingress) *Member {
	m := NewMember(naming.IDOf(o.Object), &o.Findings)
	m.Object = o.Object
	for key, value := range o.Object.Annotations {
		if name, ok := strings.CutPrefix(key, annotation.Prefix); ok {
			m.Values[name] = value
		}
	}
	return m
}

func (m *Member) checkGroupAndClass(key string, params classParams) {
	switch group := m.Values[annotation.GroupName]; {
	case params.missing:
		m.holdWithoutClass(*params.Fault)
	case params.Excluded:
		m.Held = true
		m.close(*params.Fault)
	case params.Fault != nil:
		m.Held = true
		m.FailGuard(classParameters, *params.Fault)
	case group == "":
	case !ValidGroupName.MatchString(group):
		m.Hold(report.Refusef(reason.Invalid, annotation.Field(annotation.GroupName), "%q cannot name a group", group).Fix("use up to 63 lower-case letters, digits, hyphens and dots"))
	case group != key:
		m.Hold(NotAllowed(m.Object))
	}
}

func (m *Member) readListeners() {
	a := annotations{member: m}
	m.Certificates = a.list(annotation.CertificateARN)
	var entries []map[types.ProtocolEnum]int32
	_, m.PortsUnknown = a.lookup(annotation.ListenPorts)
	if !a.decode(annotation.ListenPorts, &entries) {
		m.Ports = map[int32]types.ProtocolEnum{80: cloud.HTTP}
		if len(m.Certificates) > 0 {
			m.Ports = map[int32]types.ProtocolEnum{443: cloud.HTTPS}
		}
		return
	}
	const remedy = `write it like [{"HTTP":80},{"HTTPS":443}]`
	m.Ports = map[int32]types.ProtocolEnum{}
	for _, entry := range entries {
		for _, protocol := range lists.SortedKeys(entry) {
			port := entry[protocol]
			other, taken := m.Ports[port]
			conflicts := taken && other != protocol
			inRange := port >= 1 && port <= cloud.MaxPort
			isHTTP := protocol == cloud.HTTP || protocol == cloud.HTTPS
			if conflicts || !inRange || !isHTTP {
				a.invalid(annotation.ListenPorts, remedy, "cannot listen for %q on port %d", protocol, port)
				return
			}
			m.Ports[port] = protocol
		}
	}
	m.PortsUnknown = len(m.Ports) == 0
	if m.PortsUnknown {
		a.invalid(annotation.ListenPorts, remedy, "there is no port")
	}
}

// PortsOf returns the ports on which an Ingress asks to listen.
func PortsOf(ingress *netv1.Ingress) []int32 {
	m := IngressMember(&Ingress{Object: ingress})
	m.readListeners()
	return lists.SortedKeys(m.Ports)
}
