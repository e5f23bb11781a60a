package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

const changeSetTakes = 20 * time.Second

// slowStack has change sets, and the bucket for their templates.
type slowStack struct {
	mu        sync.Mutex
	sets      map[string]time.Time
	templates map[string]bool
	made      int
}

func (s *slowStack) answer(input any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch input := input.(type) {
	case *cfn.CreateChangeSetInput:
		s.sets[*input.ChangeSetName], s.made = time.Now(), s.made+1
		return &cfn.CreateChangeSetOutput{}
	case *cfn.DescribeChangeSetInput:
		if time.Since(s.sets[*input.ChangeSetName]) < changeSetTakes {
			return &cfn.DescribeChangeSetOutput{Status: types.ChangeSetStatusCreateInProgress}
		}
		return &cfn.DescribeChangeSetOutput{Status: types.ChangeSetStatusCreateComplete, Changes: make([]types.Change, 1)}
	case *cfn.DeleteChangeSetInput:
		if time.Since(s.sets[*input.ChangeSetName]) < changeSetTakes {
			return &types.InvalidChangeSetStatusException{}
		}
		delete(s.sets, *input.ChangeSetName)
		return &cfn.DeleteChangeSetOutput{}
	}
	listed := &cfn.ListChangeSetsOutput{}
	for name, at := range s.sets {
		listed.Summaries = append(listed.Summaries, types.ChangeSetSummary{ChangeSetName: &name, CreationTime: &at})
	}
	return listed
}

func (*slowStack) Exists(context.Context) (bool, error) { return true, nil }

func (s *slowStack) PutTemplate(_ context.Context, key, _ string) (string, error) {
	s.templates[key] = true
	return key, nil
}

func (s *slowStack) DeleteTemplate(_ context.Context, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.templates, key)
	return nil
}

func TestAPlanLeavesTheWaitForAChangeSetToItsWorkflow(t *testing.T) {
	large := strings.Repeat(" ", inlineLimit)
	for name, test := range map[string]struct {
		owner    string
		template func(try int) string
		made     int
		waits    bool
	}{
		"a small template":                     {"run", func(int) string { return "{}" }, 1, false},
		"a large one":                          {"run", func(int) string { return "{}" + large }, 1, false},
		"but not if it differs with each try":  {"run", func(try int) string { return fmt.Sprint(try, large) }, 2, true},
		"nor for a caller that cannot go back": {"", func(int) string { return "{}" }, 1, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			const anothers = "plan-of-another-run"
			stack := &slowStack{sets: map[string]time.Time{anothers: time.Now()}, templates: map[string]bool{}}
			for try := 0; ; try++ {
				inspector, began := inspecting(stack.answer), time.Now()
				inspector.Bucket, inspector.ChangeSets.Owner = stack, test.owner
				changes, err := inspector.changeSet(t.Context(), Spec{}, test.template(try), &Stack{})
				if !test.waits && time.Since(began) > progress.Patience {
					t.Errorf("%s: a try took %s", name, time.Since(began))
				}
				if errors.Is(err, ErrAwaited) && try < 10 {
					continue
				}
				if err = errors.Join(err, inspector.ChangeSets.Remove(t.Context())); err != nil || len(changes) != 1 {
					t.Errorf("%s: got %v, %v", name, changes, err)
				}
				break
			}
			if _, kept := stack.sets[anothers]; !kept || len(stack.sets) != 1 || len(stack.templates) > 0 || stack.made != test.made {
				t.Errorf("%s: of %d change sets, %v are left, with the templates %v", name, stack.made, stack.sets, stack.templates)
			}
		})
	}
}
