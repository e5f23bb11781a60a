// Package plan is what a run would do, as a value that can be stored, compared, approved and printed.
// It reaches no cluster: the steps say what goes in it.
package plan

import (
	"iter"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Format is the version of a Plan's JSON.
const Format = 1

// Plan is for one run on one cluster. It holds no secret value.
type Plan struct {
	Format   int               `json:"format"`
	Cluster  string            `json:"cluster"`
	Alias    string            `json:"alias"`
	Workflow workflow.Workflow `json:"workflow"`
	Version  string            `json:"version,omitempty"`
	Made     time.Time         `json:"made"`

	// Inputs is a digest of the record and the channel. Discovered are what was looked up for them, such as images.
	Inputs     string            `json:"inputs,omitempty"`
	Discovered map[string]string `json:"facts,omitempty"`
	// SecretVersions has, for each config item that refers to a secret, the version that the run would read.
	SecretVersions map[string]string `json:"secret_versions,omitempty"`
	// Digest covers the inputs, the discovered values, the versions and the actions, and no estimate. Seal sets it.
	Digest        string `json:"digest,omitempty"`
	NeedsApproval bool   `json:"needs_approval,omitempty"`

	Sections []Section `json:"sections"`
	// Problems would make the run fail.
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Later says what is known only once part of the plan has been carried out.
	Later []string `json:"later,omitempty"`
}

// Section is one kind of thing that a run works on. A reader needs to know no section by name.
type Section struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Changes []Change `json:"changes,omitempty"`
	// Unchanged counts what was compared and found right.
	Unchanged int `json:"unchanged,omitempty"`
	// Unseen says what could not be compared. The run may change more than the section lists.
	Unseen []string `json:"unseen,omitempty"`
}

// References names the section of the config items whose secrets have another version.
const References = "references"

// Action is what happens to something.
type Action string

// The actions. A run does nothing about Keep and Drifted.
const (
	Create     Action = "create"
	Update     Action = "update"
	Replace    Action = "replace"
	MayReplace Action = "may-replace"
	Delete     Action = "delete"
	Keep       Action = "keep"
	Drifted    Action = "drifted"
)

// Change is an action on one thing. Kind and Name identify it within its section.
type Change struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Group is the API group of a Kubernetes object.
	Group string `json:"group,omitempty"`
	// Destructive changes need approval under slipway_require_approval: destructive.
	Destructive bool `json:"destructive,omitempty"`
	// Incidental changes follow from others and come and go by themselves, so no digest covers them.
	Incidental bool `json:"incidental,omitempty"`

	Reason string  `json:"reason,omitempty"`
	Source string  `json:"source,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// Parts are the changes within, such as a stack's resources.
	Parts []Change `json:"parts,omitempty"`
	// Nodes is set for a change that drains nodes.
	Nodes *Nodes `json:"nodes,omitempty"`
}

// Field is one value that changes. Before is nil if it is added, and After if it is removed.
type Field struct {
	Path   string  `json:"path"`
	Before *string `json:"before,omitempty"`
	After  *string `json:"after,omitempty"`
}

// Nodes estimates a drain from the cluster as it is now.
type Nodes struct {
	Count int `json:"count"`
	Of    int `json:"of"`
	// Seconds is 0 if there is no telling.
	Seconds int `json:"seconds,omitempty"`
	// Blockers are the disruption budgets that would refuse an eviction today.
	Blockers []string `json:"blockers,omitempty"`
}

// Acts reports whether the run does anything for this change.
func (c Change) Acts() bool { return c.Action != Keep && c.Action != Drifted }

// Changes yields the changes of every section, without their parts.
func (p *Plan) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, section := range p.Sections {
			for _, change := range section.Changes {
				if !yield(change) {
					return
				}
			}
		}
	}
}

// Section returns the section of that name, or an empty one.
func (p *Plan) Section(name string) Section {
	if i := slices.IndexFunc(p.Sections, func(s Section) bool { return s.Name == name }); i >= 0 {
		return p.Sections[i]
	}
	return Section{Name: name}
}

// Count says how many changes match.
func (p *Plan) Count(match func(Change) bool) (n int) {
	for change := range p.Changes() {
		if match(change) {
			n++
		}
	}
	return n
}

// Unseen lists what could not be compared.
func (p *Plan) Unseen() (unseen []string) {
	for _, section := range p.Sections {
		unseen = append(unseen, section.Unseen...)
	}
	return unseen
}

// Empty reports whether a run is known to change nothing.
func (p *Plan) Empty() bool { return p.Count(Change.Acts) == 0 && len(p.Unseen()) == 0 }

// Destructive reports whether any change is.
func (p *Plan) Destructive() bool { return p.Count(Change.Destroys) > 0 }

// Destroys reports whether the change or one of its parts is destructive.
func (c Change) Destroys() bool {
	return c.Destructive || slices.ContainsFunc(c.Parts, Change.Destroys)
}

// Add merges a section into the plan's own of that name. A change that several steps would make is listed once.
func (p *Plan) Add(part Section) {
	i := slices.IndexFunc(p.Sections, func(s Section) bool { return s.Name == part.Name })
	if i < 0 {
		if len(part.Changes)+len(part.Unseen)+part.Unchanged > 0 {
			p.Sections = append(p.Sections, part)
		}
		return
	}
	section, listed := &p.Sections[i], map[[4]string]bool{}
	key := func(c Change) [4]string { return [4]string{string(c.Action), c.Group, c.Kind, c.Name} }
	for _, change := range section.Changes {
		listed[key(change)] = true
	}
	section.Changes = append(section.Changes, slices.DeleteFunc(part.Changes, func(c Change) bool { return listed[key(c)] })...)
	section.Unchanged, section.Unseen = section.Unchanged+part.Unchanged, append(section.Unseen, part.Unseen...)
}
