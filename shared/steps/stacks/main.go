package stacks

import (
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func (s *stacks) main(ctx context.Context) ([]step.Stage, error) {
	in := s.in
	if in.Cluster.Attached() {
		return []step.Stage{(&attachedUpgrade{in: in, notes: &s.notes.Upgrade}).stage()}, nil
	}
	main, err := s.mainStack(ctx)
	if err != nil {
		return nil, err
	}
	return s.sheltered(main, lifecycle.ClusterStack), nil
}

func (s *stacks) mainStack(ctx context.Context) (deploy.Stack, error) {
	rendered, err := s.in.Renderer.MainStack(ctx)
	if err != nil {
		return deploy.Stack{}, err
	}
	spec, err := cloudformation.Main(s.in.Cluster, rendered)
	main := &mainStack{in: s.in, Stack: s.stack(spec, rendered), lock: *s.in.State().Lock}
	main.Guard, main.Before, main.During, main.Failed, main.Foresee = main.guard, main.before, main.during, main.settle, main.foresee
	return main.Stack, err
}

// mainStack is what launches a cluster and, on EKS, what upgrades its control plane.
type mainStack struct {
	deploy.Stack
	in   *step.Inputs
	lock state.Lock
	// upgrades says that the planned update gives the control plane another version.
	upgrades bool
}

// guard reads the versions once more, since an earlier run's upgrade may have ended while this one waited for the stack.
func (m *mainStack) guard(ctx context.Context, decision *cloudformation.Decision, action *step.Action) ([]step.Action, error) {
	if m.in.Ahead.NewSubnets {
		action.Unseen = []string{"what the stacks make of the new subnets"}
	}
	if m.upgrades = false; decision.Action != cloudformation.Update || m.lock.Kubernetes == "" {
		return nil, nil
	}
	versions, err := m.in.ControlPlane.Versions(ctx)
	from, to := versions.Running, versions.Target(controlplane.Parse(m.lock.Kubernetes))
	if err != nil || from == 0 || from == to {
		return nil, err
	}
	m.upgrades, action.Disrupts.What = true, fmt.Sprintf("the upgrade from Kubernetes %s to %s", from, to)
	if err := refuseUpgrade(m.in, from, to, m.File.Name); err != nil {
		action.Refusal = err
	}
	return nil, nil
}

func refuseUpgrade(in *step.Inputs, from, to controlplane.Version, source string) error {
	if err := controlplane.CheckStep(from, to, source); err != nil && in.Settings.CheckUpgrades {
		return err
	} else if !in.State().Lock.CheckVersions {
		return fault.Failed("KubernetesVersionMoved", "the control plane has moved to Kubernetes %s since this run began: the next one checks the way to %s", from, to)
	}
	return nil
}

func (m *mainStack) before(ctx context.Context, w step.Writers, action cloudformation.Action) (_ progress.Result, err error) {
	if action == cloudformation.Create {
		err = w.MarkLaunch(ctx)
	} else if m.upgrades {
		err = cleanup.ShieldFromUpgrade(ctx, m.in, w)
	}
	if err == nil && m.lock.Kubernetes != "" && (action == cloudformation.Create || m.upgrades) {
		err = w.ReachKubernetes(ctx, m.lock.Kubernetes)
	}
	return step.Done, err
}

func (m *mainStack) during(context.Context) (string, int) {
	if m.lock.CheckVersions && m.lock.Kubernetes != "" && len(m.in.Cluster.MasterPools()) == 0 {
		return "; the control plane goes to Kubernetes " + m.lock.Kubernetes + " before any node", 0
	}
	return "", 0
}

// settle follows a failed update. If the control plane never took the new version, rolling back is safe again.
func (m *mainStack) settle(ctx context.Context, w step.Writers, failure error) error {
	if !m.lock.CheckVersions {
		return failure
	}
	versions, err := m.in.ControlPlane.Versions(ctx)
	if err == nil && versions.Running != 0 {
		err = w.ReachKubernetes(ctx, max(versions.Running, versions.Stored).String())
	}
	if err != nil {
		m.in.Warn(ctx, "whether the control plane was upgraded is not known: %v", err)
	}
	return failure
}

func (m *mainStack) foresee(ctx context.Context, action cloudformation.Action, preview cloudformation.Preview) error {
	in := m.in
	in.Ahead.MainStackChanges, in.Ahead.NewCluster = true, action == cloudformation.Create || action == cloudformation.Replace
	assumed, err := m.ForeseeOutputs(ctx, in, preview, func(values *render.Values) *map[string]string { return &values.ClusterStackOutputs })
	if err != nil {
		return err
	}
	if in.Ahead.NewCluster && assumed.EKS != nil {
		in.Ahead.Later("the address of the EKS control plane, once stack %s exists", m.Spec.Name)
	}
	in.Pin.Discovered.EKS = assumed.EKS
	in.Cluster = in.Renderer.Cluster()
	return nil
}
