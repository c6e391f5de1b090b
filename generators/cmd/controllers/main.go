// Command controllers generates reconcilers, roles and docs from a type table.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/signalbox-dev/signalbox/generators"
)

func main() {
	config := generators.Defaults()
	flag.StringVar(&config.Dir, "dir", config.Dir, "the module's root, to which the other paths are relative")
	flag.StringVar(&config.Table, "table", config.Table, "the folder of the package that declares the table")
	flag.StringVar(&config.APIs, "apis", config.APIs, "the folder under which the module's own API types are")
	flag.StringVar(&config.Output, "output", config.Output, "the folder of the generated package")
	flag.StringVar(&config.Manifests, "manifests", config.Manifests, "the folder that gets crd/ and rbac/")
	flag.StringVar(&config.Docs, "docs", config.Docs, "the Markdown file that lists the rows")
	flag.StringVar(&config.Boilerplate, "boilerplate", config.Boilerplate, "the comment that starts every generated file")
	flag.StringVar(&config.Name, "name", config.Name, "the prefix of roles and service accounts")
	flag.StringVar(&config.Namespace, "namespace", "", "the namespace of the service accounts (default NAME-system)")
	flag.BoolVar(&config.Deployment, "deployment", false, "also write the Deployment, account and Services of an operator that runs every suite")
	flag.Parse()

	summary, err := generators.Generate(config)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Printf("%d rows: %d files written, %d removed\n", summary.Rows, len(summary.Written), len(summary.Removed))
}
