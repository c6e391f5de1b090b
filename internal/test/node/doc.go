// Package node tests the image and the chart on a real kubelet, in the virtual machine of hack/node. `make test-node` runs it.
package node
