package match

// Each of these packages defines its steps when it is imported.
import (
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/access"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/caching"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/cors"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/direct"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/firewall"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/ratelimit"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/requestedit"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/responseedit"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/scripting"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/signin"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/telemetry"
	_ "github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/transform"
)
