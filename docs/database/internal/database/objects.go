package database

import (
	"crypto/sha256"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "example.com/databases/pkg/apis/db/v1"
)

const port = 5000

func named(db *v1.Database) metav1.ObjectMeta { return metav1.ObjectMeta{Name: db.Name} }

func serverLabels(db *v1.Database) map[string]string {
	return map[string]string{"db.example.com/server": db.Name}
}

func secret(db *v1.Database, password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(db), Data: map[string][]byte{"PASSWORD": []byte(password)}}
}

func volume(db *v1.Database) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(db), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *db.Spec.Storage}},
	}}
}

func service(db *v1.Database) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(db), Spec: corev1.ServiceSpec{
		Selector: serverLabels(db),
		Ports:    []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(port)}},
	}}
}

// pod runs one of the image's commands on the volume.
func pod(db *v1.Database, command string) corev1.PodSpec {
	return corev1.PodSpec{
		SecurityContext: &corev1.PodSecurityContext{FSGroup: new(int64(65532))},
		Containers: []corev1.Container{{
			Name:         command,
			Image:        db.Spec.Image,
			Args:         []string{command},
			EnvFrom:      []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: db.Name}}}},
			VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
		}},
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: db.Name}}}},
	}
}

func migration(db *v1.Database) *batchv1.Job {
	spec := pod(db, "migrate")
	spec.RestartPolicy = corev1.RestartPolicyNever
	// The volume is attached to the node of a server that is running.
	besideServer := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: serverLabels(db)}}
	spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: besideServer}},
	}}
	return &batchv1.Job{ObjectMeta: named(db), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
}

func server(db *v1.Database, config *corev1.ConfigMap) *appsv1.StatefulSet {
	spec := pod(db, "serve")
	container := &spec.Containers[0]
	container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{Prefix: "SETTING_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: config.Name}}})
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}}
	// A change to the settings changes the template, and so replaces the pod.
	digest := map[string]string{"db.example.com/settings": fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", config.Data)))}
	return &appsv1.StatefulSet{ObjectMeta: named(db), Spec: appsv1.StatefulSetSpec{
		ServiceName:         db.Name,
		PodManagementPolicy: appsv1.ParallelPodManagement,
		Selector:            &metav1.LabelSelector{MatchLabels: serverLabels(db)},
		Template:            corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: serverLabels(db), Annotations: digest}, Spec: spec},
	}}
}
