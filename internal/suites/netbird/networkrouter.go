package netbird

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/signalbox-dev/signalbox/internal/suites/netbird/api"
	nbv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/netbird/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// RouterInputs is what EnsureNetworkRouter reads.
type RouterInputs struct {
	Installation Installation
	Settings     *Settings
	Groups       read.Children[nbv1alpha1.Group]
	SetupKeys    read.Children[nbv1alpha1.SetupKey]
	Deployments  read.Children[appsv1.Deployment]
	Egress       EgressInputs
}

// RouterChildren is what a NetworkRouter gets.
type RouterChildren struct {
	Group      *nbv1alpha1.Group
	SetupKey   *nbv1alpha1.SetupKey
	Deployment *appsv1.Deployment
	Budget     *policyv1.PodDisruptionBudget

	// The rest is for a router that has a NetworkEgress.
	Forwarder   *corev1.Service
	Account     *corev1.ServiceAccount
	Role        *rbacv1.Role
	RoleBinding *rbacv1.RoleBinding
}

// EnsureNetworkRouter keeps a network, its router, and the pods that route.
func EnsureNetworkRouter(ctx context.Context, r *provision.Request[nbv1alpha1.NetworkRouter, nbv1alpha1.NetworkRouterStatus], in RouterInputs) (RouterChildren, error) {
	m := r.Only()
	set := newer(&m.Status.Progress, m.Object)
	made, err := in.ensure(ctx, r)
	if err == nil {
		// Not an error, which would hold back the prune.
		running, _ := in.Deployments.Get(m.Object.Namespace, made.Deployment.Name)
		if refused := podsRefused(running); refused != nil {
			m.Findings.Add(*refused)
			set(notReady(refused.Reason, refused.String()))
			return made, nil
		}
		if !allReady(running, *made.Deployment.Spec.Replicas) || hasStaleForwarders(running, made.Deployment) {
			set(notReady(reasonDependency, "waiting for the pods of the Deployment "+made.Deployment.Name))
			return made, nil
		}
	}
	return made, Conclude(r, err, set)
}

func allReady(d *appsv1.Deployment, replicas int32) bool {
	return d != nil && d.Status.ObservedGeneration >= d.Generation && d.Status.ReadyReplicas >= replicas
}

// hasStaleForwarders is true until every pod has started with the wanted destinations.
func hasStaleForwarders(running, wanted *appsv1.Deployment) bool {
	digest := wanted.Spec.Template.Annotations[destinationsAnnotation]
	if digest == "" {
		return false
	}
	rolling := slices.ContainsFunc(running.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Reason != "NewReplicaSetAvailable"
	})
	return rolling || running.Spec.Template.Annotations[destinationsAnnotation] != digest
}

func (in RouterInputs) ensure(ctx context.Context, r *provision.Request[nbv1alpha1.NetworkRouter, nbv1alpha1.NetworkRouterStatus]) (made RouterChildren, err error) {
	m, client := r.Only(), in.Settings.API
	router, name := m.Object, "networkrouter-"+m.Object.Name
	asked, err := in.Egress.destinations(router)
	if err != nil {
		return made, err
	}
	destinations := asked.all()
	m.Note = asked.note()
	deployment, err := in.Settings.routerDeployment(router, name, destinations)
	if err != nil {
		return made, provision.Terminal(report.Refusef(reasonInvalid, "spec.workloadOverride.podTemplate", "%v", err).Fix("write part of a pod template"))
	}
	if _, err := zoneOf(ctx, client, router); err != nil {
		return made, err
	}
	network, err := findNetwork(ctx, client, m)
	switch {
	case err != nil:
	case network == nil:
		network, err = client.Networks().Create(ctx, api.NetworkRequest{Name: router.Name, Description: createdBy + Signature(in.Installation, router)})
	case network.Name != router.Name:
		err = client.Networks().Replace(ctx, network.ID, api.NetworkRequest{Name: router.Name, Description: network.Description})
	}
	if err != nil {
		return made, err
	}
	if network.ID != m.Status.NetworkID {
		m.Status.NetworkID, m.Status.RoutingPeerID = network.ID, ""
	}

	remoteName := "networkrouter-" + network.ID + "-" + Digest(string(router.UID), 8)
	made.Group = &nbv1alpha1.Group{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: nbv1alpha1.GroupSpec{Name: remoteName}}
	group, err := in.Groups.Get(router.Namespace, name)
	if err != nil || group.Status.GroupID == "" {
		return made, provision.Wait(0, "the Group %s", name)
	}
	made.SetupKey = &nbv1alpha1.SetupKey{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: nbv1alpha1.SetupKeySpec{
		Name: remoteName, Ephemeral: true, AutoGroups: []nbv1alpha1.GroupReference{{LocalRef: &corev1.LocalObjectReference{Name: name}}},
	}}
	if err := ensureRouter(ctx, r, client, network.ID, group.Status.GroupID, &m.Status.RoutingPeerID); err != nil {
		return made, err
	}
	if key, err := in.SetupKeys.Get(router.Namespace, name); err != nil || key.Status.SetupKeyID == "" {
		return made, provision.Wait(0, "the SetupKey %s", name)
	}
	made.Deployment = deployment
	if *deployment.Spec.Replicas > 1 {
		made.Budget = &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: deployment.Labels},
			Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: deployment.Spec.Selector},
		}
	}
	if len(destinations) > 0 {
		made.supportForwarder(router)
	}
	return made, keepPeers(ctx, r, client, group.Status.GroupID, name)
}

func findNetwork(ctx context.Context, client *api.Client, m *provision.Member[nbv1alpha1.NetworkRouter, nbv1alpha1.NetworkRouterStatus]) (*api.Network, error) {
	return client.Networks().Find(ctx, m.Status.NetworkID, func(network *api.Network) bool { return Marked(network.Description, m.Object) })
}

func zoneOf(ctx context.Context, client *api.Client, router *nbv1alpha1.NetworkRouter) (*api.Zone, error) {
	name := router.Spec.DNSZoneRef.Name
	zone, err := client.Zones().Find(ctx, "", func(zone *api.Zone) bool { return zone.Name == name })
	if zone == nil && err == nil {
		err = provision.Terminal(report.Refusef(reasonDependency, "", "NetBird has no DNS zone named %q, which the NetworkRouter %s needs", name, router.Name).
			Fix("create the zone, or correct spec.dnsZoneRef.name"))
	}
	return zone, err
}

func (s *Settings) routerDeployment(router *nbv1alpha1.NetworkRouter, name string, destinations []string) (*appsv1.Deployment, error) {
	override := cmp.Or(router.Spec.WorkloadOverride, &nbv1alpha1.WorkloadOverride{})
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: "networkrouter", instanceLabel: labelValue(router.Name)}}
	check := func(what string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"netbird", "status", "--check", what}}}}
	}
	pod := s.clientPod(name, router.Spec.Image)
	pod.client.Env = append(pod.client.Env, corev1.EnvVar{Name: "NB_LOG_LEVEL", Value: cmp.Or(router.Spec.LogLevel, "info")})
	pod.client.StartupProbe, pod.client.ReadinessProbe = check("startup"), check("ready")
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: override.Labels, Annotations: override.Annotations},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{pod.resolvConf}, Containers: []corev1.Container{pod.client}, Volumes: pod.volumes,
			TopologySpreadConstraints: spreadOverHosts(selector),
		},
	}
	if len(destinations) > 0 {
		s.addForwarder(router, &template, destinations)
	}
	if override.PodTemplate != nil {
		var err error
		template, err = patched(template, override.PodTemplate.Raw)
		if err != nil {
			return nil, err
		}
	}
	template.Labels = merged(template.Labels, selector.MatchLabels)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: merged(override.Labels, selector.MatchLabels), Annotations: override.Annotations},
		Spec:       appsv1.DeploymentSpec{Replicas: cmp.Or(override.Replicas, new(defaultReplicas)), Selector: selector, Template: template},
	}, nil
}

func spreadOverHosts(selector *metav1.LabelSelector) []corev1.TopologySpreadConstraint {
	return []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector}}
}

// patched applies a strategic merge patch.
func patched[T any](object T, patch []byte) (result T, err error) {
	text, err := json.Marshal(object)
	if err == nil {
		text, err = strategicpatch.StrategicMergePatch(text, patch, object)
	}
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}

// DeleteNetworkRouter deletes the network, which takes its router and resources with it.
func DeleteNetworkRouter(ctx context.Context, r *provision.Request[nbv1alpha1.NetworkRouter, nbv1alpha1.NetworkRouterStatus], in Inputs) error {
	if len(r.Orphans) > 0 {
		return DeleteOrphans(ctx, in.Settings.API, r.Orphans)
	}
	m := r.Only()
	network, err := findNetwork(ctx, in.Settings.API, m)
	if network != nil {
		err = in.Settings.API.Networks().Delete(ctx, network.ID)
	}
	return concludeDelete(r, err, newer(&m.Status.Progress, m.Object))
}
