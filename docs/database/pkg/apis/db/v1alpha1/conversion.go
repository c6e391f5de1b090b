package v1alpha1

import (
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "example.com/databases/pkg/apis/db/v1"
)

// ConvertTo fills the hub from this version.
func (d *Database) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Database)
	to.ObjectMeta = d.ObjectMeta
	to.Spec = v1.DatabaseSpec{Image: d.Spec.Image, ConfigMap: d.Spec.ConfigMap, Storage: d.Spec.DiskSize}
	to.Status = v1.DatabaseStatus(d.Status)
	return nil
}

// ConvertFrom fills this version from the hub.
func (d *Database) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Database)
	d.ObjectMeta = from.ObjectMeta
	d.Spec = DatabaseSpec{Image: from.Spec.Image, ConfigMap: from.Spec.ConfigMap, DiskSize: from.Spec.Storage}
	d.Status = DatabaseStatus(from.Status)
	return nil
}
