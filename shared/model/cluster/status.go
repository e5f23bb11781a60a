package cluster

import "slices"

// Status is what Slipway reports about a cluster. The versions and problems are CLM's.
type Status struct {
	CurrentVersion string     `json:"current_version,omitempty"`
	NextVersion    string     `json:"next_version,omitempty"`
	LastVersion    string     `json:"last_version,omitempty"`
	Problems       []Problem  `json:"problems,omitempty"`
	Conditions     Conditions `json:"conditions,omitempty"`
	// Warnings are from the latest run. They did not stop it.
	Warnings []string `json:"warnings,omitempty"`
}

// Problem is one failure since the last success.
type Problem struct {
	Type     string `json:"type"`
	Title    string `json:"title"`
	Status   int32  `json:"status,omitempty"`
	Detail   string `json:"detail,omitempty"`
	Instance string `json:"instance,omitempty"`
}

// Tools that watch a CLM registry match these types.
const (
	generalProblem  = "https://cluster-lifecycle-manager.zalando.org/problems/general-error"
	tooManyProblems = "https://cluster-lifecycle-manager.zalando.org/problems/too-many-problems"
	mostProblems    = 25
)

// AddProblem appends a problem unless it repeats the last one, and keeps only the newest.
func (s *Status) AddProblem(title string) {
	problem := Problem{Type: generalProblem, Title: title}
	if n := len(s.Problems); n > 0 && s.Problems[n-1] == problem {
		return
	}
	s.Problems = append(s.Problems, problem)
	if extra := len(s.Problems) - mostProblems; extra > 0 {
		s.Problems = slices.Delete(s.Problems, 0, extra)
		s.Problems[0] = Problem{Type: tooManyProblems, Title: "<multiple problems>"}
	}
}
