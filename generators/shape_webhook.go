package generators

import (
	"path/filepath"
	"regexp"
	"strings"
)

var pathPattern = regexp.MustCompile(`^/[a-z0-9-]+$`)

func validateShape() *shape { return webhookShape("OnDelete") }

// validateUpdateShape makes a Validate row that is asked about updates alone.
func validateUpdateShape() *shape {
	s := webhookShape()
	read := s.read
	s.options = []string{"FailOpen"}
	s.read = func(r *rowReader) {
		r.row.Shape = "Validate"
		r.row.Flags["OnUpdate"], r.row.Flags["ComparesUpdate"] = true, true
		read(r)
	}
	return s
}

func defaultShape() *shape { return webhookShape() }

func webhookShape(moreOptions ...string) *shape {
	return &shape{
		template:  "webhook.go.tmpl",
		arguments: 1,
		options:   append([]string{"OnCreate", "OnUpdate", "FailOpen"}, moreOptions...),
		texts:     []string{"Path"},
		read: func(r *rowReader) {
			if path := r.row.Texts["Path"]; len(path) > 0 && !pathPattern.MatchString(path[0]) {
				r.fault(r.row.pos, "write a slash and then lower-case letters, digits and hyphens", "%q cannot be a webhook's path", path[0])
			}
			if f := r.function("Main", r.arguments[0]); f != nil {
				r.takesInputs(f)
				r.row.Does = "Webhook `" + f.String() + "`, on " + strings.ToLower(strings.Join(r.row.Operations(), " and ")) + "."
			}
		},
	}
}

// Operations lists what a webhook row is asked about.
func (r *row) Operations() (operations []string) {
	for _, operation := range []string{"Create", "Update", "Delete"} {
		if r.Flags["On"+operation] {
			operations = append(operations, strings.ToUpper(operation))
		}
	}
	if operations == nil {
		return []string{"CREATE", "UPDATE"}
	}
	return operations
}

// webhookConfiguration is a suite's rows of one webhook shape.
type webhookConfiguration struct {
	Config Config
	// Kind is Validating or Mutating.
	Kind    string
	Suite   string
	Service string
	Rows    []*row
}

// addWebhookConfigurations writes a folder for each suite that has webhook rows.
func (o *output) addWebhookConfigurations(table *typeTable) error {
	for _, s := range table.Suites {
		folder := filepath.Join(o.config.Manifests, "webhook", s.Name)
		var files []string
		for shapeName, kind := range map[string]string{"Validate": "Validating", "Default": "Mutating"} {
			configuration := webhookConfiguration{Config: o.config, Kind: kind, Suite: s.Name}
			for _, r := range s.Rows {
				if r.Shape == shapeName {
					configuration.Rows, configuration.Service = append(configuration.Rows, r), o.webhookService(table, s)
				}
			}
			if len(configuration.Rows) == 0 {
				continue
			}
			file := strings.ToLower(kind) + ".yaml"
			if err := o.addTemplate(filepath.Join(folder, file), "webhook.yaml.tmpl", configuration); err != nil {
				return err
			}
			files = append(files, file)
		}
		if len(files) > 0 {
			if err := o.addKustomization(folder, files); err != nil {
				return err
			}
		}
	}
	return nil
}

// webhookService is the Service in front of the pods that run a suite.
func (o *output) webhookService(table *typeTable, s *suite) string {
	return o.accountsOf(table, s)[0] + "-webhook"
}
