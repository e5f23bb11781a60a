package cloud

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/sandbox/cloud/eks"
	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

type (
	// AddonRelease is a version of one of EKS's add-ons.
	AddonRelease = eks.Release
	// AddonTrouble is what goes wrong with an add-on in one cluster.
	AddonTrouble = eks.Trouble
)

// PublishAddon has EKS offer a release to an account, in the release's region or else in Region.
func (c *Cloud) PublishAddon(account string, release AddonRelease) {
	c.region(query.Scope{Account: account, Region: cmp.Or(release.Region, Region)}).eks.Addons.Publish(release)
}

// TroubleAddon replaces what is wrong with an add-on of an EKS cluster in Region. Neither needs to exist yet.
func (c *Cloud) TroubleAddon(account, cluster, addon string, trouble AddonTrouble) {
	c.region(home(account)).eks.Addons.SetTrouble(cluster, addon, trouble)
}

// hasNodes goes by the owner marks that the cluster has from its stack, and by the one that EKS gives its nodes.
func (c *Cloud) hasNodes(cluster eks.Cluster) bool {
	const prefix = "kubernetes.io/cluster/"
	return slices.ContainsFunc(c.Instances(), func(i Instance) bool {
		if i.Account != cluster.Account || i.Region != cluster.Region || i.Image == BadImage {
			return false
		}
		for key, value := range i.Tags {
			if strings.HasPrefix(key, prefix) && value == "owned" && (key == prefix+cluster.Name || cluster.Tags[key] == value) {
				return true
			}
		}
		return false
	})
}
