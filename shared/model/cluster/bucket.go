package cluster

// Bucket names the bucket that the clusters of an account and region share. The name is CLM's.
func (c *Cluster) Bucket() string {
	return "cluster-lifecycle-manager-" + c.AccountID() + "-" + c.Region
}
