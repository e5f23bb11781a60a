// Package addon is the format of an add-on: a folder of the channel that names a chart, a kustomization, plain files or an EKS add-on.
package addon

// Spec is the content of an addon.yaml. It has exactly one of Chart, Kustomize, Files and EKS.
type Spec struct {
	Namespace string `yaml:"namespace"`
	// Release is a chart's release name.
	Release string `yaml:"release"`
	Enabled bool   `yaml:"enabled"`
	// Needs names the add-ons that must be healthy first.
	Needs       []string `yaml:"needs"`
	BeforeNodes bool     `yaml:"before_nodes"`

	Chart     *Chart  `yaml:"chart"`
	Kustomize *Folder `yaml:"kustomize"`
	Files     *Folder `yaml:"files"`
	EKS       *EKS    `yaml:"eks"`
}

// Chart is either at Path, or in a Repository.
type Chart struct {
	Path       string `yaml:"path"`
	Repository string `yaml:"repository"`
	Name       string `yaml:"name"`
	Version    string `yaml:"version"`
}

// Folder is relative to the add-on's own.
type Folder struct {
	Path string `yaml:"path"`
}

// EKS is an add-on that EKS manages.
type EKS struct {
	Name string `yaml:"name"`
	// Version is default, latest, or an exact one.
	Version     string        `yaml:"version"`
	PodIdentity []PodIdentity `yaml:"pod_identity"`
}

// PodIdentity gives one of the add-on's service accounts an IAM role.
type PodIdentity struct {
	ServiceAccount string `yaml:"service_account"`
	RoleARN        string `yaml:"role_arn"`
}
