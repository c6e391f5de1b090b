package approuting

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
	"github.com/signalbox-dev/signalbox/pkg/derive"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// PlaceholderInputs is what Placeholder reads.
type PlaceholderInputs struct {
	Settings  Settings
	Ingresses read.Reader[netv1.Ingress]
}

// PlaceholderChildren is what a SecretProviderClass gets.
type PlaceholderChildren struct{ Deployment *appsv1.Deployment }

// Placeholder keeps a pod that mounts an Ingress's SecretProviderClass, since the driver makes the Secret only then.
func Placeholder(class *secretsstore.SecretProviderClass, in PlaceholderInputs) derive.Result[PlaceholderChildren] {
	owner := metav1.GetControllerOfNoCopy(class)
	if owner == nil {
		return derive.Release[PlaceholderChildren]()
	}
	ingress, err := in.Ingresses.Get(class.Namespace, owner.Name)
	if err != nil || ingress.UID != owner.UID || class.Name != certificateName(ingress.Name) || !Managed(ingress, ClassInputs{in.Settings}) {
		return derive.Release[PlaceholderChildren]()
	}

	app, podLabels := appLabel(class.Name), managedLabels()
	podLabels["app"] = app
	pod := in.Settings.placeholderPod(class.Name)
	if account := ingress.Annotations[identityAnnotation]; in.Settings.WorkloadIdentity && account != "" && class.Spec.Parameters["clientID"] != "" {
		pod.ServiceAccountName, pod.AutomountServiceAccountToken = account, new(true)
	}
	return derive.Result[PlaceholderChildren]{Children: PlaceholderChildren{Deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: class.Name, Labels: managedLabels()},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)), RevisionHistoryLimit: new(int32(2)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
			Template: corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{Labels: podLabels, Annotations: map[string]string{
				// A new generation rolls the pod, which fetches the certificate again.
				azure + "observed-generation":          strconv.FormatInt(class.Generation, 10),
				azure + "purpose":                      "Mounts the Key Vault certificate, so that the CSI driver keeps its Secret.",
				azure + "ingress-owner":                ingress.Name,
				"openservicemesh.io/sidecar-injection": "disabled",
			}}},
		},
	}}}
}

func appLabel(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:validation.LabelValueMaxLength-9], sum[:4])
}

func (s Settings) placeholderPod(class string) corev1.PodSpec {
	const nobody = int64(65535)
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		PriorityClassName:            s.PriorityClass, Affinity: s.Affinity, Tolerations: s.Tolerations,
		Containers: []corev1.Container{{
			Name: "placeholder", Image: s.Image,
			VolumeMounts: []corev1.VolumeMount{{Name: "secrets", MountPath: "/mnt/secrets", ReadOnly: true}},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("24Mi"),
			}},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(nobody), RunAsGroup: new(nobody),
				Privileged: new(false), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
		Volumes: []corev1.Volume{{Name: "secrets", VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{
			Driver: "secrets-store.csi.k8s.io", ReadOnly: new(true), VolumeAttributes: map[string]string{"secretProviderClass": class},
		}}}},
	}
}

// A pod's name is its Deployment's and a hash, cut to podPrefixLength, and five more characters.
const podPrefixLength = 58

var (
	mountReasons = []string{"FailedMount", "MountRotationFailed", "SecretRotationFailed", "FailedToCreateSecret"}
	podSuffix    = regexp.MustCompile(`^[a-z0-9]{0,10}-?[a-z0-9]{5}$`)

	aboutMounts = &read.Index[corev1.Event]{Keys: func(event *corev1.Event) []string {
		if event.InvolvedObject.Kind == "Pod" && strings.HasPrefix(event.InvolvedObject.Name, namePrefix) && slices.Contains(mountReasons, event.Reason) {
			return []string{""}
		}
		return nil
	}}
)

// TrimEvent keeps just the name of an Event that is not about a placeholder's mount.
func TrimEvent(event *corev1.Event) {
	if aboutMounts.Keys(event) == nil {
		*event = corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: event.Namespace, Name: event.Name, ResourceVersion: event.ResourceVersion}}
	}
}

// mountFailures repeats what the kubelet and the driver say about an Ingress's placeholder.
func mountFailures(events read.Reader[corev1.Event], namespace, ingress string) (findings report.Findings) {
	found, _ := events.Find(aboutMounts, namespace, "") // Without them, only the repeats are missing.
	for _, event := range found {
		if isPodOf(event.InvolvedObject.Name, certificateName(ingress)) {
			findings.Add(report.Warnf(event.Reason, "", "the pod %s cannot fetch the certificate: %s", event.InvolvedObject.Name, event.Message))
		}
	}
	return findings
}

func isPodOf(pod, deployment string) bool {
	prefix := deployment + "-"
	rest, ok := strings.CutPrefix(pod, prefix[:min(len(prefix), podPrefixLength)])
	return ok && podSuffix.MatchString(rest)
}
