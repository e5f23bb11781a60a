package plan

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Group puts together the plans that differ only in their clusters' names, in the IDs that AWS gives, and in estimates.
// The order is that of each group's first plan.
func Group(plans []*Plan) [][]*Plan {
	var groups [][]*Plan
	places := map[string]int{}
	for _, p := range plans {
		shape := p.shape()
		if _, known := places[shape]; !known {
			places[shape], groups = len(groups), append(groups, nil)
		}
		groups[places[shape]] = append(groups[places[shape]], p)
	}
	return groups
}

// Images are left out: two clusters that move to different ones do not have the same plan.
var resourceID = regexp.MustCompile(`\b(subnet|vpc|sg|eni|vol|lt|i)-[0-9a-f]{8,17}\b`)

func (p *Plan) shape() string {
	var sections []Section
	for _, section := range p.Sections {
		section.Unchanged, section.Changes = 0, slices.Clone(section.Changes)
		for i, change := range section.Changes {
			if change.Nodes != nil {
				section.Changes[i].Nodes = &Nodes{Blockers: change.Nodes.Blockers}
			}
		}
		if len(section.Changes)+len(section.Unseen) > 0 {
			sections = append(sections, section)
		}
	}
	text, _ := json.Marshal([]any{p.Workflow, p.NeedsApproval, sections, p.Problems, p.Warnings, p.Later}) // Plain data.
	// An ID is aws:account:region:name.
	var names []string
	for _, name := range append(strings.Split(p.Cluster, ":")[1:], p.Alias) {
		if name != "" {
			names = append(names, regexp.QuoteMeta(name))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	own := regexp.MustCompile(`\b(` + strings.Join(names, "|") + `)\b`)
	return own.ReplaceAllString(resourceID.ReplaceAllString(string(text), "$1"), "\x00")
}
