// Command signalbox is the manager, with the tools that share its translation.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback"  // For an image or host without CA certificates.
	_ "k8s.io/client-go/plugin/pkg/client/auth" // For a kubeconfig with an auth-provider.
	"k8s.io/klog/v2"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/cmd/manager"
	"github.com/signalbox-dev/signalbox/internal/cmd/migrate"
	"github.com/signalbox-dev/signalbox/internal/runtime/version"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud/sdk"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
)

// exitCoder is an error that chooses the exit status. If its text is empty, nothing is printed.
type exitCoder interface {
	error
	ExitCode() int
}

func main() {
	// The commands report faults themselves, and the manager sets a logger of its own.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	if text := err.Error(); text != "" {
		fmt.Fprintln(os.Stderr, "signalbox:", strings.Join(strings.Fields(text), " "))
	}
	if coder, ok := errors.AsType[exitCoder](err); ok {
		os.Exit(coder.ExitCode())
	}
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "signalbox",
		Short:         "Kubernetes networking controllers, with a built-in proxy",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(manager.Command(sdk.Connect), inspect.CheckCommand(), inspect.ExplainCommand(), inspect.ConvertCommand(), migrate.Command(), inspect.StatusCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "signalbox %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	})
	root.AddCommand(manager.RenderCommand(), inspect.TailCommand(), referenceCommand("cause-reference", inspect.CauseReference))
	root.AddCommand(referenceCommand("flag-reference", manager.FlagReference), referenceCommand("annotation-reference", annotation.Reference),
		referenceCommand("configmap-reference", configmap.Reference), referenceCommand("snippet-reference", snippet.Reference))
	return root
}

// referenceCommand prints a generated page of the docs.
func referenceCommand(name string, page func() string) *cobra.Command {
	return &cobra.Command{
		Use:    name,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), page())
			return err
		},
	}
}
