apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
runtimeRequestTimeout: 10m
# Only the network namespace of run.sh reaches this kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization:
  mode: AlwaysAllow
# Measuring disks is slow under emulation, and no test needs it.
localStorageCapacityIsolation: false
