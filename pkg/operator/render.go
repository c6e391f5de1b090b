package operator

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"go.uber.org/zap/zapcore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/signalbox-dev/signalbox/internal/runtime/render"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

type renderFlags struct {
	commonFlags
	options render.Options
	diff    bool
}

func (f *renderFlags) bind(o Operator, flags *flag.FlagSet) {
	f.commonFlags.bind(o, flags)
	flags.Func("f", "A file or folder of manifests, or - for standard input. May be repeated.", func(path string) error {
		f.options.Paths = append(f.options.Paths, path)
		return nil
	})
	flags.StringVar(&f.options.Namespace, "namespace", "", "Namespace of the objects that name none: default or, with --diff, the kubeconfig's.")
	flags.BoolVar(&f.diff, "diff", false, "Print the difference from the cluster, which is not changed.")
	flags.BoolVar(&f.options.ShowSecrets, "show-secrets", false, "Print the values in Secrets.")
}

// Render prints the children, status and Events that the Derive rows make of the objects in files, or their
// difference from a cluster. args are its flags. clean is false after a Warning, or if the cluster differs.
func (o Operator) Render(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (clean bool, err error) {
	f := renderFlags{options: render.Options{Stdin: stdin, Stdout: stdout, Stderr: stderr}}
	if err := o.parse("render", args, f.bind); err != nil {
		return false, err
	}
	if len(f.options.Paths) == 0 {
		return false, errors.New("name the manifests with -f PATH")
	}
	namespace := metav1.NamespaceDefault
	if f.diff {
		kubeconfig := f.clientConfig()
		f.options.Cluster, err = kubeconfig.ClientConfig()
		if err == nil {
			namespace, _, err = kubeconfig.Namespace()
		}
		if err != nil {
			return false, fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
	}
	f.options.Namespace = cmp.Or(f.options.Namespace, namespace)
	// Only errors are logged, such as the stack of a function that panics.
	logger := zap.New(zap.WriteTo(stderr), zap.Level(zapcore.ErrorLevel))
	return render.Run(ctx, f.options, func(api client.Client) (*suite.Runtime, error) {
		return o.newRuntime(suite.Options{Client: api, Log: logger}, f.selection)
	})
}
