package state

// ReachKubernetes notes the minor version that the control plane has, or has been set on its way to.
func (s *Cluster) ReachKubernetes(version string) {
	if admitted := s.Admitted; admitted != nil && admitted.Kubernetes == "" && version != s.Kubernetes {
		admitted.Kubernetes = s.Kubernetes
	}
	s.Kubernetes = version
}

// UpgradedSince reports whether going back to a time at which the cluster had that version would cross an upgrade.
func (s *Cluster) UpgradedSince(version string) bool {
	return version != "" && s.Kubernetes != "" && version != s.Kubernetes
}
