package cloudformation

import (
	"context"
	"encoding/json"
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

func newSlowStack() *slowStack {
	return &slowStack{sets: map[string]time.Time{"plan-of-another-run": time.Now()}, templates: map[string]bool{}}
}

// inspector is that of a new try, with what the last has put in its payload.
func (s *slowStack) inspector(t *testing.T, owner string, last *ChangeSets) Inspector {
	inspector := inspecting(s.answer)
	payload, err := json.Marshal(last)
	if err = errors.Join(err, json.Unmarshal(payload, inspector.ChangeSets)); err != nil {
		t.Fatal(err)
	}
	inspector.Bucket, inspector.ChangeSets.Owner = s, owner
	return inspector
}

func (s *slowStack) expectOnlyTheOtherRuns(t *testing.T) {
	t.Helper()
	if _, kept := s.sets["plan-of-another-run"]; !kept || len(s.sets) != 1 || len(s.templates) > 0 {
		t.Errorf("%v are left, with the templates %v", s.sets, s.templates)
	}
}

var largeTemplate = "{}" + strings.Repeat(" ", inlineLimit)

func TestAPlanLeavesTheWaitForAChangeSetToItsWorkflow(t *testing.T) {
	for name, test := range map[string]struct {
		owner    string
		template func(try int) string
		made     int
		waits    bool
	}{
		"a small template":                       {"run", func(int) string { return "{}" }, 1, false},
		"a large one":                            {"run", func(int) string { return largeTemplate }, 1, false},
		"but not if it differs with each try":    {"run", func(try int) string { return fmt.Sprint(try, largeTemplate) }, 2, true},
		"nor for a caller that cannot come back": {"", func(int) string { return "{}" }, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stack, inspector, changes, err := newSlowStack(), Inspector{}, []types.Change(nil), ErrAwaited
				for try := 0; errors.Is(err, ErrAwaited); try++ {
					began := time.Now()
					inspector = stack.inspector(t, test.owner, inspector.ChangeSets)
					if changes, err = inspector.changeSet(t.Context(), Spec{}, test.template(try), &Stack{}); !test.waits && time.Since(began) > progress.Patience {
						t.Errorf("a try took %s", time.Since(began))
					}
				}
				if err = errors.Join(err, inspector.RemoveChangeSets(t.Context())); err != nil || len(changes) != 1 || stack.made != test.made {
					t.Errorf("got %v and %v from %d change sets", changes, err, stack.made)
				}
				stack.expectOnlyTheOtherRuns(t)
			})
		})
	}
}

func TestAChangeSetGoesAlthoughTheNextTryHasNoUseForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack := newSlowStack()
		first := stack.inspector(t, "run", nil)
		if _, err := first.changeSet(t.Context(), Spec{}, largeTemplate, &Stack{}); !errors.Is(err, ErrAwaited) {
			t.Fatal(err)
		}
		if err := stack.inspector(t, "run", first.ChangeSets).RemoveChangeSets(t.Context()); err != nil {
			t.Error(err)
		}
		stack.expectOnlyTheOtherRuns(t)
	})
}

// A wait counts as a success, so the workflow's retries would never run out.
func TestAPlanThatKeepsFailingAfterItsChangeSetStopsLeavingTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stack, began, lastLeft := newSlowStack(), time.Now(), time.Now()
		for inspector := (Inspector{}); time.Since(began) < 2*triesLimit; {
			inspector = stack.inspector(t, "run", inspector.ChangeSets)
			if _, err := inspector.changeSet(t.Context(), Spec{}, "{}", &Stack{}); errors.Is(err, ErrAwaited) {
				lastLeft = time.Now()
			} else if err := errors.Join(err, inspector.RemoveChangeSets(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
		if left := lastLeft.Sub(began); left == 0 || left > triesLimit+progress.Patience {
			t.Errorf("the last try to leave the wait came after %s", left)
		}
	})
}
