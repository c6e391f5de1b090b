package naming

// What the AWS Load Balancer Controller leaves on its resources and objects.
const (
	UpstreamCluster = "elbv2.k8s.aws/cluster"
	UpstreamRule    = "elbv2.k8s.aws/targetGroupBinding=shared"
	IngressDomain   = "ingress.k8s.aws/"
	ServiceDomain   = "service.k8s.aws/"
)
