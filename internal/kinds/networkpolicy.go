package kinds

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/generators/table"
	"github.com/signalbox-dev/signalbox/internal/suites/networkpolicy"
	appconfig "github.com/signalbox-dev/signalbox/pkg/apis/appconfig/v1alpha1"
)

// NetworkPolicy makes NetworkPolicies from app configs.
var NetworkPolicy = table.Suites{
	"network-policy": {
		table.Derive[appconfig.AppEnvConfigTemplateV2](networkpolicy.Policies, table.Required),
		table.Mirror[corev1.Namespace](table.Required),
		table.Grant[corev1.Event](table.Record, whyEvents),
	},
}
