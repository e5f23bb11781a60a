package workflow

// ServiceOptions narrow or adjust the pool services of one run.
type ServiceOptions struct {
	// Names replaces each pool's list, and runs these whether or not they have changed.
	Names []string `json:"names,omitempty"`
	Pools []string `json:"pools,omitempty"`
	// Nodes limits the inventories.
	Nodes    []string          `json:"nodes,omitempty"`
	Tags     []string          `json:"tags,omitempty"`
	SkipTags []string          `json:"skipTags,omitempty"`
	Vars     map[string]string `json:"vars,omitempty"`
}

// Partial reports whether the Jobs do something other than what the channel describes, so that their success deploys nothing.
func (o ServiceOptions) Partial() bool {
	return len(o.Nodes)+len(o.Tags)+len(o.SkipTags)+len(o.Vars) > 0
}

// Forced reports whether services run although nothing has changed.
func (o ServiceOptions) Forced() bool { return len(o.Names) > 0 || o.Partial() }
