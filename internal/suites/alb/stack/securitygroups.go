package stack

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
)

// Attached reports whether the load balancer has a security group.
func (s *Stack) Attached(id string) bool {
	return s.Balancer != nil && slices.Contains(s.Balancer.SecurityGroups, id)
}

// AttachedBackendGroup returns "" if the load balancer has none.
func (s *Stack) AttachedBackendGroup() string {
	for _, g := range s.BackendGroups {
		if s.Attached(g.ID) {
			return g.ID
		}
	}
	return ""
}

// SourceGroups returns the group that targets must admit, and one that they need admit no longer.
func (s *Stack) SourceGroups() (source, former string) {
	if s.SecurityGroup != nil && s.Attached(s.SecurityGroup.ID) {
		source = s.SecurityGroup.ID
	}
	if shared := s.AttachedBackendGroup(); shared != "" {
		return shared, source
	}
	return source, ""
}

// AdmittedTo lists the sources that we have let in to a port.
func (s *Stack) AdmittedTo(port int32) (sources []string) {
	if s.SecurityGroup == nil {
		return nil
	}
	takenOver := s.SecurityGroup.Tags[naming.UpstreamCluster] != ""
	for _, permission := range s.SecurityGroup.Permissions {
		// AWS's controller describes none of its rules.
		ours := permission.Description == naming.PermissionMark || (permission.Description == "" && takenOver)
		if ours && permission.From == port && permission.To == port {
			sources = append(sources, permission.Source)
		}
	}
	return lists.SortedSet(sources)
}
