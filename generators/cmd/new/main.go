// Command new starts a module that has a table, an API type, a function, a test and a Makefile.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/signalbox-dev/signalbox/generators/scaffold"
)

func main() {
	var config scaffold.Config
	flag.StringVar(&config.Module, "module", "", "the module's path, such as example.com/widgets")
	flag.StringVar(&config.Group, "group", "", "the kind's API group, such as shop.example.com")
	flag.StringVar(&config.Version, "version", "v1alpha1", "the kind's API version")
	flag.StringVar(&config.Kind, "kind", "", "the kind's name, such as Widget")
	flag.StringVar(&config.Signalbox, "signalbox", ".", "a git URL of Signalbox, which the module's Makefile will clone; or the root of a checkout, at which its go.mod will point")
	flag.StringVar(&config.Revision, "revision", "", "the branch, tag or commit to take from that URL (default its default branch)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: new -module PATH -group GROUP -kind KIND FOLDER\n\nStarts an operator in a folder that is new or empty. Flags go before the folder.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	config.Dir = flag.Arg(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := scaffold.Create(ctx, config)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Printf("Started %s in %s. Run `make test` there; README.md says what to edit.\n", config.Module, config.Dir)
}
