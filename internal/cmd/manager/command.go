package manager

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Command returns `signalbox manager`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "manager",
		Short:              "Run the controllers and serve traffic",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := New(args, Environment{Log: os.Stderr, Stdout: os.Stdout})
			if errors.Is(err, pflag.ErrHelp) {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			ctrllog.SetLogger(m.log)
			klog.SetLogger(m.log)
			return m.Run(cmd.Context())
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _, _ = fmt.Fprint(cmd.OutOrStdout(), help()) })
	return cmd
}
