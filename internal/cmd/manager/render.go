package manager

import (
	"cmp"
	"errors"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/signalbox-dev/signalbox/internal/runtime/render"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/setup"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

// renderError is how `signalbox render` ends. Without a cause, it prints nothing.
type renderError struct {
	cause error
	code  int
}

func (e renderError) ExitCode() int { return e.code }

func (e renderError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

// RenderCommand returns `signalbox render`, which takes the manager's flags beside its own.
func RenderCommand() *cobra.Command {
	var options render.Options
	cmd := &cobra.Command{
		Use:                "render --suites SUITE -f PATH",
		Short:              "Print the objects that the suites would make, or their difference from the cluster",
		Long:               "Prints the children, status and Events that the suites would make of the objects in files. It takes the manager's flags too.",
		DisableFlagParsing: true,
	}
	fs := cmd.Flags()
	fs.StringArrayVarP(&options.Paths, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	fs.StringVarP(&options.Namespace, "namespace", "n", metav1.NamespaceDefault, "Namespace of the objects that name none.")
	fs.BoolVar(&options.ShowSecrets, "show-secrets", false, "Print the values in Secrets.")
	diff := fs.Bool("diff", false, "Print the difference from the cluster, which is not changed.")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o := newOptions()
		o.FlagSet.AddFlagSet(fs)
		err := o.parse(args)
		if help, _ := fs.GetBool("help"); help || errors.Is(err, pflag.ErrHelp) {
			return cmd.Help()
		}
		if err == nil && len(options.Paths) == 0 {
			err = errors.New("name the manifests with -f PATH")
		}
		if err == nil && *diff {
			options.Cluster, err = LoadKubeconfig(o.kubeconfig)
		}
		if err != nil {
			return renderError{cause: err, code: 2}
		}
		ctrllog.SetLogger(logr.Discard())
		o.RuntimeNamespace = cmp.Or(o.RuntimeNamespace, setup.InstallNamespace)
		options.Stdin, options.Stdout, options.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		clean, err := render.Run(cmd.Context(), options, func(api client.Client) (*suite.Runtime, error) {
			c, err := newCore(o, Environment{client: api}, true)
			if err != nil {
				return nil, err
			}
			return c.rt, nil
		})
		switch {
		case err != nil:
			return renderError{cause: err, code: 2}
		case !clean:
			return renderError{code: 1}
		default:
			return nil
		}
	}
	return cmd
}
