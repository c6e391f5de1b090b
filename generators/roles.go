package generators

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/rbac"
	"sigs.k8s.io/yaml"
)

// binding gives a ClusterRole to service accounts.
type binding struct {
	Kind      string
	Role      string
	Accounts  []string
	Namespace string
	// Within is the namespace of a RoleBinding that says which.
	Within string
}

// leaseSuffix ends the name of the role that has a suite's table.Hold grants, apart from its others.
const leaseSuffix = ".lease"

func (s *suite) onlyHoldsLeases() bool {
	return !slices.ContainsFunc(s.Rows, func(r *row) bool { return !r.holdsLease })
}

// generateRoles has controller-tools turn the rows' markers into one role for each suite.
func generateRoles(out *output, table *typeTable) error {
	dir, err := os.MkdirTemp("", "signalbox-markers")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := out.writeMarkers(dir); err != nil {
		return err
	}
	generator := genall.Generator(rbac.Generator{})
	run, err := genall.Generators{&generator}.ForRootsWithConfig(&packages.Config{Dir: dir, Env: append(os.Environ(), "GOWORK=off", "GOFLAGS=-mod=mod")}, dir)
	if err != nil {
		return fmt.Errorf("loading the RBAC markers: %w", err)
	}
	roles, err := rbac.GenerateRoles(&run.GenerationContext, out.config.Name)
	if err != nil {
		return fmt.Errorf("generating roles: %w", err)
	}
	if loader.PrintErrors(run.Roots, packages.TypeError) {
		return errors.New("generating roles: the errors are printed above")
	}
	byName := map[string]rbacv1.ClusterRole{}
	for _, generated := range roles {
		if role, ok := generated.(rbacv1.ClusterRole); ok {
			byName[role.Name] = role
		}
	}
	for _, s := range table.Suites {
		name := out.config.Name + "-" + s.Name
		if role, found := byName[name]; found {
			if err := out.addSuiteRoles(table, s, role, byName[name+leaseSuffix]); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeMarkers makes a module of the generated package's RBAC markers alone.
// controller-tools reads them from disk, and would list every package that the real files import.
func (o *output) writeMarkers(dir string) error {
	source := []byte("package markers\n\n")
	for _, path := range slices.Sorted(maps.Keys(o.files)) {
		for line := range bytes.Lines(o.files[path]) {
			if bytes.HasPrefix(line, []byte("// +kubebuilder:rbac:")) {
				source = append(source, line...)
			}
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module markers\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "markers.go"), source, 0o600))
}

// addSuiteRoles writes the role three ways: bound everywhere, bound in one
// namespace, and the cluster-scoped rest that goes with the second.
// Leases are held only in the account's namespace, or the suite could take any other controller's.
func (o *output) addSuiteRoles(table *typeTable, s *suite, role, leases rbacv1.ClusterRole) error {
	folder := filepath.Join(o.config.Manifests, "rbac", s.Name)
	bound := binding{Kind: "ClusterRoleBinding", Role: role.Name, Accounts: o.accountsOf(table, s), Namespace: o.config.Namespace}
	inNamespace := bound
	inNamespace.Kind = "RoleBinding"
	atHome := inNamespace
	atHome.Within = o.config.Namespace
	err := o.addRole(filepath.Join(folder, "namespaced"), role, inNamespace)
	switch {
	case s.onlyHoldsLeases():
		err = errors.Join(err, o.addRole(folder, role, atHome))
	case len(leases.Rules) > 0:
		atHome.Role = leases.Name
		err = errors.Join(err, o.addRole(folder, role, bound, "lease"), o.addRole(filepath.Join(folder, "lease"), leases, atHome))
	default:
		err = errors.Join(err, o.addRole(folder, role, bound))
	}

	role.Name, role.Rules = role.Name+"-cluster-scope", nil
	for _, r := range s.Rows {
		for _, g := range r.grants {
			if !g.Kind.Namespaced {
				role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{g.Kind.Group}, Resources: []string{g.Resource()}, Verbs: g.Verbs})
			}
		}
	}
	bound.Role = role.Name
	if len(role.Rules) > 0 {
		err = errors.Join(err, o.addRole(filepath.Join(folder, "cluster-scope"), role, bound))
	}
	return err
}

// accountsOf keeps the roles that create things from the account that faces
// traffic. A group of grants, such as leader election, goes to both.
func (o *output) accountsOf(table *typeTable, s *suite) []string {
	if o.config.Deployment {
		return []string{o.config.Name + "-controllers"} // One process runs every suite.
	}
	var accounts []string
	for _, other := range table.Suites {
		switch {
		case !other.Runnable() || s.Runnable() && other != s:
		case other.Creates():
			accounts = append(accounts, o.config.Name+"-controllers")
		default:
			accounts = append(accounts, o.config.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(accounts)))
}

func (o *output) addRole(folder string, role rbacv1.ClusterRole, bound binding, more ...string) error {
	text, err := yaml.Marshal(role)
	if err != nil {
		return err
	}
	o.add(filepath.Join(folder, "role.yaml"), text)
	return errors.Join(
		o.addTemplate(filepath.Join(folder, "binding.yaml"), "binding.yaml.tmpl", bound),
		o.addKustomization(folder, append(more, "binding.yaml", "role.yaml")))
}
