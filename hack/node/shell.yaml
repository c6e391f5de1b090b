# The way into the emulated node, for exec.sh.
apiVersion: v1
kind: Pod
metadata:
  name: node-shell
  namespace: kube-system
spec:
  nodeName: node-1
  hostNetwork: true
  hostPID: true
  automountServiceAccountToken: false
  containers:
    - name: shell
      image: node.test/busybox:1
      securityContext: {privileged: true}
      volumeMounts:
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
  volumes:
    - name: host
      hostPath: {path: /}
