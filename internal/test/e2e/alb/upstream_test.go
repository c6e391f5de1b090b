//go:build upstream

package alb_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

func TestUpstreamExamples(t *testing.T) {
	for _, example := range []struct {
		files, services string
		want            string
	}{
		{"2048_full", "", `internet-facing ipv4 80:["/* -> service-2048" "404"] ["service-2048 ip"]`},
		{"2048_full_dualstack", "", `internet-facing dualstack 80:["/* -> service-2048" "404"] ["service-2048 ip"]`},
		{"echoserver-service echoserver-ingress", "", `internet-facing ipv4 80:["/ -> echoserver" "404"] ["echoserver instance"]`},
		{"grpcserver-service grpcserver-ingress", "", `internet-facing ipv4 80:["redirect HTTPS:443"] ` +
			`443:["grpcserver.example.com /helloworld.Greeter /helloworld.Greeter/* -> grpcserver" "404"] ["grpcserver ip"]`},
		{"vanilla_ingress", "svc-api svc-web", `internet-facing ipv4 ` +
			`80:["app.example.com /api /api/* -> svc-api" "app.example.com /web /web/* -> svc-web" "404"] ["svc-api ip" "svc-web ip"]`},
		{"ssl-redirect", "user-service default-service", `internal ipv4 80:["redirect HTTPS:443"] ` +
			`443:["/users/* -> user-service" "/* -> default-service" "404"] ["default-service instance" "user-service instance"]`},
		{"blue-green", "hello-kubernetes-v1 hello-kubernetes-v2", `internet-facing ipv4 ` +
			`80:["/* -> hello-kubernetes-v1=100 hello-kubernetes-v2=0" "404"] ["hello-kubernetes-v1 ip" "hello-kubernetes-v2 ip"]`},
		{"external-target-group", "echoserver", `internal ipv4 80:["/v1/endpoints -> legacy" "/normal-path -> echoserver" "404"] ["echoserver instance" "legacy instance"]`},
	} {
		t.Run(example.files, func(t *testing.T) {
			e := newEnv(t)
			var manifests []string
			for name := range strings.FieldsSeq(example.services) {
				manifests = append(manifests, "{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {type: NodePort, ports: [{port: 80}]}}")
			}
			for name := range strings.FieldsSeq(example.files) {
				text, err := os.ReadFile(filepath.Join(os.Getenv("UPSTREAM_DATA"), "alb", name+".yaml"))
				require.NoError(t, err)
				manifests = append(manifests, e.fillPlaceholders(string(text)))
			}
			objects, err := controlplane.Decode([]byte("# Examples\n" + strings.Join(manifests, "\n---\n")))
			require.NoError(t, err)
			ingress := &netv1.Ingress{}
			for _, object := range objects {
				if object.GetKind() == "Namespace" {
					continue
				}
				if object.GetKind() == "Ingress" {
					ingress.ObjectMeta = metav1.ObjectMeta{Name: object.GetName()}
				}
				object.SetNamespace("")
				require.NoError(t, e.ControlPlane.Apply(t.Context(), e.Namespace, object))
			}
			e.start()
			e.awaitAddress(ingress, true)
			view := e.aws.View()
			require.Len(t, view.Balancers, 1)
			b := view.Balancers[0]
			have := fmt.Sprint(b.Scheme, " ", b.IpAddressType)
			for _, port := range []int32{80, 443} {
				if l, ok := b.Listeners[port]; ok {
					have += fmt.Sprintf(" %d:%q", port, l.Lines())
				}
			}
			assert.Equal(t, example.want, fmt.Sprintf("%s %q", have, view.TargetGroups))
			assert.Empty(t, e.Warnings(ingress))

			e.Delete(ingress)
			e.AwaitGone(ingress)
			view = e.aws.View()
			assert.Empty(t, view.Balancers)
			assert.Empty(t, slices.DeleteFunc(view.TargetGroups, func(group string) bool { return group == "legacy instance" }))
		})
	}
}

func (e *env) fillPlaceholders(text string) string {
	if strings.Contains(text, "legacy-tg-arn") {
		out, err := e.aws.ELB.CreateTargetGroup(e.T.Context(), &elb.CreateTargetGroupInput{Name: new("legacy"), VpcId: &e.aws.VPC, Port: new(int32(80)), Protocol: "HTTP"})
		require.NoError(e.T, err)
		text = strings.ReplaceAll(text, "legacy-tg-arn", *out.TargetGroups[0].TargetGroupArn)
	}
	if strings.Contains(text, "HTTPS") {
		text = regexp.MustCompile(`arn:aws:acm:\S+`).ReplaceAllString(text, e.aws.Certificate("*.example.com"))
	}
	return text
}
