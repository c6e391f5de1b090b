package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
)

// relistEvery is how soon a new replica is followed, or a lost one again.
const relistEvery = 2 * time.Second

// TailCommand returns `signalbox tail`.
func TailCommand() *cobra.Command {
	var (
		from                             source
		kubeconfig                       string
		hosts, objects, statuses, causes []string
	)
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Follow live requests over all replicas",
		Long: `Print each request as it ends, until interrupted. It works with the access log off, and shows no query or credential.
It needs to list Deployments, DaemonSets and Pods, and to create pods/portforward, in the installation's namespace.
A request must meet one value of each filter that is given.`,
		Example: "  signalbox tail --host shop.example.com --status 5xx\n  signalbox tail --object shop/ --cause any -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := from.checkOutput(); err != nil {
				return err
			}
			filter := url.Values{"host": hosts, "object": objects, "status": statuses, "cause": causes}
			if _, err := observe.ParseTailFilter(filter); err != nil {
				return unreadable(err)
			}
			t := &tail{filter: filter, out: newTailOutput(cmd, from.output == "json"), followed: map[string]bool{}}
			if err := t.run(cmd.Context(), kubeconfig, from.namespace); err != nil && cmd.Context().Err() == nil {
				return unreadable(err)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Path of a kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config.")
	flags.StringVarP(&from.namespace, "namespace", "n", "", "Namespace of the installation. Without it, every one is searched.")
	flags.StringSliceVar(&hosts, "host", nil, "Hosts, or wildcards such as *.example.com.")
	flags.StringSliceVar(&objects, "object", nil, "Ingresses or routes as NAMESPACE/NAME, or NAMESPACE/ for all of a namespace.")
	flags.StringSliceVar(&statuses, "status", nil, "Codes such as 502, or classes such as 5xx.")
	flags.StringSliceVar(&causes, "cause", nil, "Causes such as no_endpoints, or any for every answer that the proxy made or cut short.")
	from.bindOutput(cmd)
	return cmd
}

// tail follows the replicas of one installation.
type tail struct {
	filter url.Values
	out    *tailOutput
	config *rest.Config
	api    client.Client

	mu sync.Mutex
	// followed has the names of the pods that have a connection.
	followed map[string]bool
}

func (t *tail) run(ctx context.Context, kubeconfig, namespace string) (err error) {
	t.config, t.api, err = connect(kubeconfig)
	if err != nil {
		return err
	}
	workloads, err := t.findProxies(ctx, namespace)
	if err != nil {
		return err
	}
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := t.followNew(ctx, workloads, &following); err != nil && t.count() == 0 {
		return err
	}
	if t.count() == 0 {
		t.out.note("No replica is running; waiting for one.")
	}
	for shared.Pause(ctx, relistEvery) {
		_ = t.followNew(ctx, workloads, &following) // Each failure has been shown.
	}
	return nil
}

func (t *tail) findProxies(ctx context.Context, namespace string) (proxies []*Workload, err error) {
	workloads, err := findWorkloads(ctx, t.api, namespace)
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		if err := w.readFlags(ctx, t.api); err != nil {
			return nil, err
		}
		if w.routes() && w.flag("dataplane") == "builtin" && w.flag("tail-port") != "0" {
			proxies = append(proxies, w)
		}
	}
	if len(proxies) == 0 {
		return nil, fmt.Errorf("no workload in %s runs the built-in proxy with --tail-port; set that flag, as the chart does", workloads[0].Namespace)
	}
	return proxies, nil
}

func (t *tail) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.followed)
}

func (t *tail) isFollowed(pod string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followed[pod]
}

func (t *tail) setFollowed(pod string, followed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if followed {
		t.followed[pod] = true
	} else {
		delete(t.followed, pod)
	}
}

// followNew connects to the running pods that have no connection. It returns the last failure.
func (t *tail) followNew(ctx context.Context, workloads []*Workload, following *sync.WaitGroup) (failure error) {
	for _, w := range workloads {
		pods, err := t.podsOf(ctx, w)
		if err != nil {
			failure = fmt.Errorf("cannot list the pods of %s: %w", w.Name, err)
			t.out.noteOnce(failure.Error())
		}
		for i := range pods {
			pod := &pods[i]
			if pod.Status.Phase != corev1.PodRunning || t.isFollowed(pod.Name) {
				continue
			}
			if err := t.follow(ctx, pod, w.flag("tail-port"), following); err != nil {
				failure = fmt.Errorf("cannot follow %s: %w", pod.Name, err)
				t.out.noteOnce(failure.Error())
			}
		}
	}
	return failure
}

func (t *tail) podsOf(ctx context.Context, w *Workload) ([]corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = t.api.List(ctx, &pods, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return pods.Items, err
}

// follow returns once the pod has begun to send.
func (t *tail) follow(ctx context.Context, pod *corev1.Pod, port string, following *sync.WaitGroup) error {
	conn, err := forwardPort(t.config, pod, port)
	if err != nil {
		return err
	}
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	hangUp := func() {
		unwatch()
		_ = conn.Close()
	}
	lines, err := t.ask(ctx, conn)
	if err != nil {
		hangUp()
		return err
	}
	t.setFollowed(pod.Name, true)
	t.out.note("Following " + pod.Name + ".")
	following.Go(func() {
		defer t.setFollowed(pod.Name, false)
		defer hangUp()
		for lines.Scan() {
			t.out.print(pod.Name, lines.Bytes())
		}
		if ctx.Err() == nil {
			t.out.note("Lost " + pod.Name + ".")
		}
	})
	return nil
}

func (t *tail) ask(ctx context.Context, conn *forwardedPort) (*bufio.Scanner, error) {
	defer time.AfterFunc(loadTimeout, func() { _ = conn.Close() }).Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/tail?"+t.filter.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // It ends with the connection.
	if err != nil {
		return nil, fmt.Errorf("nothing answers on its --tail-port: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return nil, errors.New(strings.TrimSpace(string(text)))
	}
	return bufio.NewScanner(response.Body), nil
}
