package karpenter

import (
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/source"
)

func TestAPoolIsLeftOutWithTheClassThatItUses(t *testing.T) {
	objects, err := source.Parse("pools", "provisioners.yaml", []byte(`
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: kept}, spec: {template: {spec: {nodeClassRef: {name: common}}}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: common}}
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: common}}
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: kept}}
`))
	if err != nil {
		t.Fatal(err)
	}
	var pool Pool
	if err := pool.add(objects[0]); err != nil {
		t.Fatal(err)
	}
	var left []string
	for _, object := range slices.DeleteFunc(slices.Clone(objects), pool.Uses) {
		left = append(left, object.Kind+" "+object.Name)
	}
	same(t, left, []string{"NodePool common", "EC2NodeClass kept"})
	same(t, objects[0].Name, "kept")
}
