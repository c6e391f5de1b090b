package netbird

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	nbv1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// PodInputs is what Inject reads.
type PodInputs struct {
	Settings    *Settings
	NBSetupKeys read.Reader[nbv1.NBSetupKey]
	Profiles    read.Reader[nbv1alpha1.SidecarProfile]
	SetupKeys   read.Reader[nbv1alpha1.SetupKey]
}

// Inject adds a NetBird client to a new pod that asks for one, or that a SidecarProfile selects.
func Inject(pod *corev1.Pod, in PodInputs) report.Findings {
	if slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return c.Name == clientName }) {
		return nil
	}
	if name := pod.Annotations[prefix+"setup-key"]; name != "" {
		return in.injectByAnnotation(pod, name)
	}
	profiles, err := in.Profiles.List(pod.Namespace)
	if err != nil {
		return report.Findings{report.Refusef(reasonDependency, "", "the SidecarProfiles %v", err).Fix("check the manager's role")}
	}
	var findings report.Findings
	for _, profile := range profiles {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(profile.Spec.PodSelector, &metav1.LabelSelector{}))
		if err != nil {
			findings.Add(report.Warnf(reasonInvalid, "", "the SidecarProfile %s is skipped, since its podSelector is invalid: %v", profile.Name, err))
		} else if selector.Matches(labels.Set(pod.Labels)) {
			return append(findings, in.injectByProfile(pod, profile.DeepCopy())...)
		}
	}
	return findings
}

func (in PodInputs) injectByAnnotation(pod *corev1.Pod, name string) report.Findings {
	key, err := in.NBSetupKeys.Get(pod.Namespace, name)
	if err == nil && !slices.ContainsFunc(key.Status.Conditions, func(c nbv1.Condition) bool { return c.Type == conditionReady && c.Status == metav1.ConditionTrue }) {
		err = errors.New("not Ready")
	}
	if err != nil {
		return report.Findings{report.Refusef(reasonDependency, report.AnnotationField(prefix+"setup-key"), "the NBSetupKey %q: %v", name, err).
			Fix("create it in this namespace, with a valid key")}
	}
	spec := key.Spec.DeepCopy()
	client := in.Settings.plainClient(&spec.SecretKeyRef, spec.ManagementURL)
	client.VolumeMounts = spec.VolumeMounts
	addDNSLabels(&client, pod.Annotations[prefix+"extra-dns-labels"])
	if pod.Annotations[prefix+"init-sidecar"] == "true" {
		client.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, client)
	} else {
		pod.Spec.Containers = append(pod.Spec.Containers, client)
	}
	addVolumes(pod, spec.Volumes)
	return nil
}

func (in PodInputs) injectByProfile(pod *corev1.Pod, profile *nbv1alpha1.SidecarProfile) report.Findings {
	spec := profile.Spec
	if _, err := in.SetupKeys.Get(pod.Namespace, spec.SetupKeyRef.Name); err != nil {
		return report.Findings{report.Refusef(reasonDependency, "", "the SetupKey %q of the SidecarProfile %s: %v", spec.SetupKeyRef.Name, profile.Name, err).
			Fix("create it in this namespace")}
	}
	override := cmp.Or(spec.ContainerOverride, &nbv1alpha1.ContainerOverride{})
	parts := in.Settings.clientPod(spec.SetupKeyRef.Name, override.Image)
	client := parts.client
	addDNSLabels(&client, strings.Join(spec.ExtraDNSLabels, ","))
	for _, variable := range override.Env {
		client.Env = append(slices.DeleteFunc(client.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name }), variable)
	}
	if override.SecurityContext != nil {
		patch, err := json.Marshal(override.SecurityContext)
		if err == nil {
			*client.SecurityContext, err = patched(*client.SecurityContext, patch)
		}
		if err != nil {
			return report.Findings{report.Refusef(reasonInvalid, "", "the securityContext of the SidecarProfile %s: %v", profile.Name, err).Fix("correct it")}
		}
	}
	client.StartupProbe, client.LivenessProbe, client.ReadinessProbe = override.StartupProbe, override.LivenessProbe, override.ReadinessProbe

	if spec.InjectionMode == "Container" {
		pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, client)
	} else {
		client.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, client)
	}
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, parts.resolvConf)
	addVolumes(pod, parts.volumes)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, prefix+"sidecar-profile", profile.Name)
	return nil
}

func addVolumes(pod *corev1.Pod, volumes []corev1.Volume) {
	for _, volume := range volumes {
		if !slices.ContainsFunc(pod.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == volume.Name }) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
}

// OwnerInputs is what ProtectNBGroup reads.
type OwnerInputs struct {
	Settings  *Settings
	Resources read.Reader[nbv1.NBResource]
	Peers     read.Reader[nbv1.NBRoutingPeer]
}

// ProtectNBGroup denies the deletion of an NBGroup that an owner still uses.
func ProtectNBGroup(group *nbv1.NBGroup, in OwnerInputs) (findings report.Findings) {
	if in.Settings.API == nil {
		return nil
	}
	for _, owner := range group.OwnerReferences {
		var (
			user metav1.Object
			err  error
		)
		switch owner.Kind {
		case "NBRoutingPeer":
			user, err = in.Peers.Get(group.Namespace, owner.Name)
		case "NBResource":
			var resource *nbv1.NBResource
			resource, err = in.Resources.Get(group.Namespace, owner.Name)
			if err == nil && !slices.Contains(resource.Spec.Groups, group.Spec.Name) {
				continue
			}
			user = resource
		default:
			continue
		}
		if err == nil && user.GetUID() == owner.UID && user.GetDeletionTimestamp() == nil || errors.Is(err, read.ErrUnavailable) {
			findings.Add(report.Refusef(reasonInUse, "", "the %s %s uses this NBGroup", owner.Kind, owner.Name).Fix("delete that first"))
		}
	}
	return findings
}
