package cluster

import (
	"fmt"
	"testing"
)

func TestProblemsCollapseAndKeepTheNewest(t *testing.T) {
	var status Status
	for i := range 30 {
		status.AddProblem(fmt.Sprint(i))
		status.AddProblem(fmt.Sprint(i))
	}
	problems := status.Problems
	if len(problems) != 25 || problems[0].Type != tooManyProblems || problems[1].Title != "6" || problems[24].Title != "29" {
		t.Errorf("got %v", problems)
	}
}
