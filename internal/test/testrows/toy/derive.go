package toy

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Office is the namespace in which tickets are recorded.
type Office string

// TicketInputs is what Ticket reads.
type TicketInputs struct {
	Office Office
	Issued read.Children[corev1.ConfigMap]
}

// Issued is the child of Ticket.
type Issued struct{ Map *corev1.ConfigMap }

// Ticket gives each Ingress the lowest free number, recorded in another namespace.
func Ticket(ingress *netv1.Ingress, in TicketInputs) derive.Result[Issued] {
	if ingress.Name == "panics" {
		panic("a bug")
	}
	all, _ := in.Issued.List(string(in.Office))
	number, taken := "", map[string]bool{}
	for _, one := range all {
		taken[one.Data["number"]] = true
		if children.OwnedBy(one, ingress) {
			number = one.Data["number"]
		}
	}
	for n := 0; number == ""; n++ {
		if candidate := fmt.Sprint("n", n); !taken[candidate] {
			number = candidate
		}
	}
	return derive.Result[Issued]{Children: Issued{&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: string(in.Office), Name: ingress.Name + ingress.Annotations["suffix"]}, Data: map[string]string{"number": number},
	}}}
}

// TicketStatus shows the number.
func TicketStatus(_ *netv1.Ingress, outcome derive.Outcome[Issued], _ struct{}) (netv1.IngressStatus, bool) {
	return StatusOf(outcome.Result.Children.Map.Data["number"]), outcome.Served
}

// StampInputs is what Stamp reads.
type StampInputs struct {
	Clock   clock.PassiveClock
	Secrets read.Reader[corev1.Secret]
}

// Stamp has a child that holds the hour, while the Secret "key" exists.
func Stamp(parent *netv1.Ingress, in StampInputs) (result derive.Result[Maps]) {
	if _, err := in.Secrets.Get(parent.Namespace, "key"); err != nil {
		result.Findings.Add(report.Warnf("NoKey", "", "%v", err))
		return result
	}
	result.Children.Maps, result.RequeueAfter = []*corev1.ConfigMap{ConfigMap("hour", in.Clock.Now().UTC().Format("15h"))}, time.Hour
	return result
}
