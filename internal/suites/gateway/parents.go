// Package gateway serves the Gateway API. Each listener is a routing scope of
// its own, which its Gateway or ListenerSet opens and its routes fill.
package gateway

import (
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// ReasonIgnored is the reason of a finding about a setting that has no effect.
const ReasonIgnored = layout.ReasonIgnored

type fault = layout.Fault

// ParentInputs is what finding a Gateway's or ListenerSet's listeners reads.
type ParentInputs struct {
	Layout   layout.Inputs
	Gateways read.Reader[gatewayv1.Gateway]
	Memo     read.Memo
}

type (
	layoutOf    types.NamespacedName
	parentOf    layout.Key
	ourGateways struct{}
)

// parent returns nil unless the object exists and is ours. It is shared apart from
// the whole layout, so that one ListenerSet's change leaves the others' routes alone.
func (in ParentInputs) parent(key layout.Key) *layout.Parent {
	return read.Shared(in.Memo, parentOf(key), in, func(key parentOf, in ParentInputs) *layout.Parent {
		gateway := types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
		if key.Kind == layout.ListenerSetKind {
			set, err := in.Layout.Sets.Get(key.Namespace, key.Name)
			if err != nil {
				return nil
			}
			gateway = layout.GatewayOf(set)
		}
		return in.parentsOf(gateway)[layout.Key(key)]
	})
}

func (in ParentInputs) parentsOf(gateway types.NamespacedName) map[layout.Key]*layout.Parent {
	return read.Shared(in.Memo, layoutOf(gateway), in, func(key layoutOf, in ParentInputs) map[layout.Key]*layout.Parent {
		gateway, err := in.Gateways.Get(key.Namespace, key.Name)
		if err != nil {
			return nil
		}
		laid := in.Layout.Of(gateway)
		if laid == nil {
			return nil
		}
		parents := make(map[layout.Key]*layout.Parent, len(laid.Parents))
		for _, parent := range laid.Parents {
			parents[parent.Key] = parent
		}
		return parents
	})
}

// ours lists the Gateways of our classes.
func (in ParentInputs) ours() []types.NamespacedName {
	return read.Shared(in.Memo, ourGateways{}, in, func(_ ourGateways, in ParentInputs) (names []types.NamespacedName) {
		gateways, _ := in.Gateways.List("") // Those that cannot be read are not served either.
		for _, gateway := range gateways {
			if Served(gateway, in) {
				names = append(names, types.NamespacedName{Namespace: gateway.Namespace, Name: gateway.Name})
			}
		}
		return names
	})
}

// attachedTo counts a listener's routes.
func attachedTo(listener *layout.Listener) routing.Mark {
	return routing.Mark("attached-routes/" + listener.Scope)
}

// setsOf counts a Gateway's accepted ListenerSets.
func setsOf(gateway types.NamespacedName) routing.Mark {
	return routing.Mark("attached-listener-sets/" + gateway.String())
}

// usedBy counts the routes that lead from a Gateway to a Service with a BackendTLSPolicy.
func usedBy(service, gateway types.NamespacedName) routing.Mark {
	return routing.Mark("backend-tls/" + service.String() + "/" + gateway.String())
}
