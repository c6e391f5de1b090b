// Command demo runs Signalbox against a local API server and simulated pods. It applies
// config/samples, sends requests, and fails on a wrong answer.
//
// A suite joins the demo with one file here that calls register, and one folder of samples.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	keepRunning := flag.Bool("keep-running", false, "stay up after the checks, until interrupted")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *keepRunning)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keepRunning bool) error {
	d := &demo{}
	defer d.stop()
	if err := d.start(ctx); err != nil {
		return err
	}
	for _, s := range scenarios {
		fmt.Printf("\n%s (config/samples/%s)\n", s.title, s.samples)
		s.check(ctx, d)
	}
	if d.failed > 0 {
		return fmt.Errorf("%d of %d checks failed; the manager's log is %s", d.failed, d.checked, logFile)
	}
	fmt.Printf("\nAll %d checks passed.\n", d.checked)
	if !keepRunning {
		return nil
	}

	fmt.Printf(`
Still running; Ctrl-C stops everything. In another terminal:

  export KUBECONFIG=%s PATH="$PATH:%s"
  kubectl get ingress --all-namespaces
  curl -H 'Host: shop.example.test' http://%s/api/orders

Each Service that you create with a selector gets echo pods. The manager's log is %s.
`, d.plane.Kubeconfig, d.plane.Assets, d.client.HTTP, logFile)
	select {
	case <-ctx.Done():
		return nil
	case <-d.managerDone:
		return fmt.Errorf("the manager ended: %w", d.managerErr)
	}
}
