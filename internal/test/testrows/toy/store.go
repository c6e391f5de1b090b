package toy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// SecretProviderClass is a kind that this package has no Go type for.
//
// +groupName=secrets-store.csi.x-k8s.io
// +versionName=v1
type SecretProviderClass struct{}

// Backend is what a test sees of Store, and can break.
type Backend struct {
	Passwords atomic.Int64
	Down      atomic.Bool
}

// StoreInputs is what Store reads.
type StoreInputs struct {
	Backend *Backend
	Secrets read.Children[corev1.Secret]
}

// Stored has a field for each kind of child that a test needs.
type Stored struct {
	Password *corev1.Secret
	Volume   *corev1.PersistentVolumeClaim
	Account  *corev1.ServiceAccount
	Map      *corev1.ConfigMap
	Adopted  []children.Adopted[corev1.ConfigMap]
	Job      children.Recreated[batchv1.Job]
	Untyped  *kind.Untyped[SecretProviderClass]
	Shared   []children.Shared[corev1.Secret]
}

// Store makes a password unless it finds one, and whatever else the parent's annotations ask for.
func Store(parent *netv1.Ingress, in StoreInputs) (result derive.Result[Stored]) {
	asks, named, made := parent.Annotations, metav1.ObjectMeta{Name: parent.Name}, &result.Children
	if in.Backend.Down.Load() {
		return derive.Retry[Stored](errors.New("the backend is down"))
	}
	if asks["refuse"] != "" {
		result.Findings.Add(report.Refusef("Missing", "", "something is missing"))
		return result
	}
	made.Password = &corev1.Secret{ObjectMeta: named}
	switch secret, err := in.Secrets.Get(parent.Namespace, parent.Name); {
	case err == nil:
		made.Password.Data = secret.Data
	case errors.Is(err, read.ErrNotFound):
		in.Backend.Passwords.Add(1)
		made.Password.Data = map[string][]byte{"password": []byte(rand.Text())}
		result.Findings.Add(report.Eventf("PasswordMade", "there is a new password"))
	default:
		return derive.Retry[Stored](err)
	}

	if size := asks["volume"]; size != "" {
		made.Volume = &corev1.PersistentVolumeClaim{ObjectMeta: named, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &parent.Namespace,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
		}}
	}
	if name, asked := asks["account"]; asked {
		made.Account = &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}, Secrets: []corev1.ObjectReference{{Name: parent.Name}}}
		if asks["token"] != "" {
			made.Account.AutomountServiceAccountToken = new(true)
		}
	}
	if namespace := asks["copy"]; namespace != "" {
		made.Map = ConfigMap(parent.Name, string(made.Password.Data["password"]))
		made.Map.Namespace = namespace
	}
	if name := asks["adopt"]; name != "" {
		made.Adopted = append(made.Adopted, ConfigMap(name, "ours"))
	}
	if container := asks["job"]; container != "" {
		made.Job = &batchv1.Job{ObjectMeta: named, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: container, Image: "job"}},
		}}}}
	}
	if provider := asks["untyped"]; provider != "" {
		made.Untyped = &kind.Untyped[SecretProviderClass]{ObjectMeta: named, Content: map[string]any{
			"spec": map[string]any{"provider": provider, "objects": []string{"a"}},
		}}
	}
	if name := asks["share"]; name != "" {
		made.Shared = []children.Shared[corev1.Secret]{{Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}}}
	}
	if asks["count"] != "" {
		all, _ := in.Secrets.List(parent.Namespace) // It has just been read.
		for _, secret := range all {
			result.Findings.Add(report.Warnf("Sees", "", "the Secret %s", secret.Name))
		}
	}
	return result
}

// Nothing makes no children.
func Nothing(*corev1.Service, struct{}) (result derive.Result[struct{}]) { return result }

// Address is a status that has only an address: that of the annotation, if there is one.
func Address(service *corev1.Service, _ derive.Outcome[struct{}], _ struct{}) (status corev1.ServiceStatus, ok bool) {
	if host := service.Annotations["host"]; host != "" {
		status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: host}}
	}
	return status, true
}

// ServiceRequest is that of Announce.
type ServiceRequest = provision.Request[corev1.Service, corev1.ServiceStatus]

// Announce sets a status that has only a condition.
func Announce(_ context.Context, r *ServiceRequest, _ struct{}) (provision.None, error) {
	m := r.Only()
	m.Status = corev1.ServiceStatus{}
	meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
		Type: "Announced", Status: metav1.ConditionTrue, Reason: cmp.Or(m.Object.Annotations["reason"], "Done"), LastTransitionTime: m.Object.CreationTimestamp,
	})
	return provision.None{}, nil
}

// Password is the child of KeepPassword.
type Password struct{ Secret *corev1.Secret }

// KeepPassword is Store for a Provision row.
func KeepPassword(_ context.Context, r *provision.Request[netv1.Ingress, provision.None], in StoreInputs) (Password, error) {
	result := Store(r.Only().Object, in)
	return Password{Secret: result.Children.Password}, result.Err
}

// DropPassword has nothing to delete.
func DropPassword(context.Context, *provision.Request[netv1.Ingress, provision.None], struct{}) error {
	return nil
}

// Withdraw has nothing to delete.
func Withdraw(context.Context, *ServiceRequest, struct{}) error { return nil }

// DropData is a Trim.
func DropData(configMap *corev1.ConfigMap) { configMap.Data = nil }
