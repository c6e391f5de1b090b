# Needs the component controllers before it, and a ConfigMap signalbox-alb with
# SIGNALBOX_AWS_CLUSTER_NAME, SIGNALBOX_AWS_VPC_ID and AWS_REGION. See docs/reference/alb.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../crd/elbv2.k8s.aws
  - ../../rbac/alb
  - ingressclass.yaml
patches:
  - target: {kind: Deployment, name: signalbox-controllers}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --suites=alb}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: signalbox-controllers
        namespace: signalbox-system
      spec:
        template:
          spec:
            containers:
              - name: manager
                envFrom:
                  - configMapRef:
                      name: signalbox-alb
