package cloudformation

import (
	"context"
	"regexp"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// Compare says how an observed stack differs from spec, for a run that may not change it. Another team
// may have made it, so one without the cluster's mark is judged by its template alone.
func (c Client) Compare(ctx context.Context, spec Spec, seen Observed) (_ lifecycle.Finding, err error) {
	if !seen.Stack.Works() {
		return Absence(spec.Name, seen.Stack), nil
	}
	if seen.Template == "" {
		if seen.Template, err = c.template(ctx, seen.Stack); err != nil {
			return lifecycle.Finding{}, err
		}
	}
	if !spec.Owns(seen.Stack.Tags) {
		spec.Tags = seen.Stack.Tags
	}
	decision, err := difference(spec, seen)
	if err != nil || decision.Action == None {
		return lifecycle.Finding{}, err
	}
	return lifecycle.Finding{Differs: "stack " + spec.Name + " is not as the channel renders it: " + decision.Reason}, nil
}

// Missing names the stack unless it exists and works.
func (c Client) Missing(ctx context.Context, name string) (string, error) {
	live, err := c.Get(ctx, name)
	if err != nil || live.Works() {
		return "", err
	}
	return Absence(name, live).Missing, nil
}

// Absence is the finding for a stack that is nil, or that does not work.
func Absence(name string, live *Stack) lifecycle.Finding {
	if live == nil {
		return lifecycle.Finding{Missing: "stack " + name}
	}
	return lifecycle.Finding{Missing: "a working stack " + name + " (it is " + string(live.Status) + ")"}
}

// resourceDenied matches the failure of a resource that CloudFormation, acting as its caller, was not allowed to touch.
var resourceDenied = regexp.MustCompile(`(is|are) not authorized to perform|Error ?Code: (AccessDenied|UnauthorizedOperation)`)

// reason is that of the operation's failure.
func (o Operation) reason(otherwise string) string {
	if resourceDenied.MatchString(o.Failure) {
		return fault.ReasonDenied
	}
	return otherwise
}
