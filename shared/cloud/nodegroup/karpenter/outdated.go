package karpenter

import (
	"cmp"
	"maps"
	"slices"
)

// comparable reports whether instances get the class's user data as it stands and an image that it names by ID.
// Otherwise every replacement would look outdated too.
func (o *Object) comparable() bool {
	return o.selectsByID() && cmp.Or(o.Spec.AMIFamily, "Custom") == "Custom"
}

func (o *Object) selectsByID() bool {
	return len(o.Spec.AMISelectorTerms) > 0 && !slices.Contains(o.Spec.AMISelectorTerms, Term{})
}

// differs says how an instance departs from its class, leaving user data aside. Extra tags are fine.
func differs(instance Instance, class *Object) string {
	if !slices.Contains(class.Spec.AMISelectorTerms, Term{instance.Image}) {
		return "its image " + instance.Image + " is not its class's"
	}
	for _, key := range slices.Sorted(maps.Keys(class.Spec.Tags)) {
		if value, tagged := instance.Tags[key]; !tagged || value != class.Spec.Tags[key] {
			return "its tag " + key + " is not its class's"
		}
	}
	return ""
}

// drift is Karpenter's own verdict on a NodeClaim, or "".
func drift(claim *Object) string {
	if claim == nil {
		return ""
	}
	for _, condition := range claim.Status.Conditions {
		if condition.Type == "Drifted" && condition.Status == "True" {
			return "Karpenter reports drift: " + cmp.Or(condition.Reason, "no reason given")
		}
	}
	return ""
}

const poolHash, classHash = "karpenter.sh/nodepool-hash", "karpenter.k8s.aws/ec2nodeclass-hash"

// hashDiffers sees drift before Karpenter reports it. A missing hash says nothing, and neither does one of
// another version: after its own upgrade, Karpenter hashes the claims anew.
func hashDiffers(claim, parent *Object, key string) bool {
	if claim == nil || parent == nil {
		return false
	}
	was, is := claim.Annotations, parent.Annotations
	return was[key] != "" && is[key] != "" && was[key] != is[key] && was[key+"-version"] == is[key+"-version"]
}

// byImage sees a new image at once, which no hash covers and Karpenter checks only every few minutes.
func byImage(instance Instance, class *Object) string {
	if class == nil {
		return ""
	}
	images := class.Spec.AMISelectorTerms
	if !class.selectsByID() {
		if images = class.Status.AMIs; class.behind() {
			return ""
		}
	}
	if len(images) == 0 || slices.Contains(images, Term{instance.Image}) {
		return ""
	}
	return "its image " + instance.Image + " is not its class's"
}

// byHashes says why a NodeClaim's instance is to be replaced, where only Karpenter can tell.
func byHashes(claim, pool, class *Object) string {
	switch {
	case hashDiffers(claim, pool, poolHash):
		return "its NodePool has changed"
	case hashDiffers(claim, class, classHash):
		return "its class has changed"
	default:
		return drift(claim)
	}
}
