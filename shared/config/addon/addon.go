// Package addon is the format of an add-on: a folder of the channel that names a chart, a kustomization, plain files or an EKS add-on.
package addon

// Spec is the content of an addon.yaml. It has exactly one of Chart, Kustomize, Files and EKS.
type Spec struct {
	Namespace string `json:"namespace"`
	// Release is a chart's release name.
	Release string `json:"release"`
	Enabled bool   `json:"enabled"`
	// Needs names the add-ons that must be healthy first.
	Needs       []string `json:"needs"`
	BeforeNodes bool     `json:"before_nodes"`

	Chart     *Chart  `json:"chart"`
	Kustomize *Folder `json:"kustomize"`
	Files     *Folder `json:"files"`
	EKS       *EKS    `json:"eks"`
}

// Chart is either at Path, or in a Repository.
type Chart struct {
	Path       string `json:"path"`
	Repository string `json:"repository"`
	Name       string `json:"name"`
	Version    string `json:"version"`
}

// Folder is relative to the add-on's own.
type Folder struct {
	Path string `json:"path"`
}

// EKS is an add-on that EKS manages.
type EKS struct {
	Name string `json:"name"`
	// Version is default, latest, or an exact one.
	Version     string        `json:"version"`
	PodIdentity []PodIdentity `json:"pod_identity"`
	// Overwrite consents to the loss of what others have set for the add-on.
	Overwrite bool `json:"overwrite"`
}

// PodIdentity gives one of the add-on's service accounts an IAM role.
type PodIdentity struct {
	ServiceAccount string `json:"service_account"`
	RoleARN        string `json:"role_arn"`
}

// Kind is the key that names the add-on's source.
func (s Spec) Kind() string {
	switch {
	case s.Chart != nil:
		return "chart"
	case s.Kustomize != nil:
		return "kustomize"
	case s.Files != nil:
		return "files"
	default:
		return "eks"
	}
}
