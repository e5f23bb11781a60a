package settings

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/model/window"
)

// Strategy says who replaces outdated nodes.
type Strategy string

// The values of update_strategy. Without one, the channel decides.
const (
	Rolling Strategy = "rolling"
	CLC     Strategy = "clc"
)

// Roll holds the settings for the replacement of nodes.
type Roll struct {
	Strategy Strategy
	Window   window.Window

	MaxSurge, MaxUnavailable Amount
	// MaxDrains limits the drains of all pools together.
	MaxDrains Amount

	DrainTimeout          time.Duration
	JoinTimeout           time.Duration
	DetachTimeout         time.Duration
	DeregistrationTimeout time.Duration
	DeregistrationDelay   time.Duration
	// ControllerTimeout is how long the Cluster Lifecycle Controller may go without replacing a node.
	ControllerTimeout time.Duration

	// TargetHealth keeps a replacement from counting until its load balancers call it healthy.
	TargetHealth    bool
	NoScheduleTaint bool
	// PollInterval, if set, is the pause between tries at blocked pods.
	PollInterval time.Duration

	// Forcing is nil unless one of its items is set.
	Forcing *Forcing
	// EvictTimeout, if set, is when all blocked pods are deleted. Forcing overrides it, as in CLM.
	EvictTimeout time.Duration
}

// Forcing holds CLM's conditions for deleting a pod against its budget.
type Forcing struct {
	GracePeriod                 time.Duration
	Interval                    time.Duration
	MinPodLifetime              time.Duration
	MinHealthySiblingLifetime   time.Duration
	MinUnhealthySiblingLifetime time.Duration
}

// Amount is a number of nodes, or a share of them with a least number.
type Amount struct{ Count, Percent int }

// RoundedUp resolves the amount for so many nodes. It is never more than they are.
func (a Amount) RoundedUp(nodes int) int { return min(max(a.Count, (nodes*a.Percent+99)/100), nodes) }

// RoundedDown is like RoundedUp.
func (a Amount) RoundedDown(nodes int) int { return min(max(a.Count, nodes*a.Percent/100), nodes) }

func (r *Roll) items() []item {
	r.MaxSurge, r.MaxDrains = Amount{Count: 3, Percent: 25}, Amount{Count: 10, Percent: 25}
	forcing := &Forcing{6 * time.Hour, 5 * time.Minute, 72 * time.Hour, time.Hour, 6 * time.Hour}
	force := func(field *time.Duration) func(string) error {
		return func(text string) error {
			r.Forcing = forcing
			return duration(field)(text)
		}
	}
	return []item{
		{name: "slipway_max_surge", perPool: true, set: amount(&r.MaxSurge)},
		{name: "slipway_max_unavailable", fallback: "0", perPool: true, set: r.setMaxUnavailable},
		{name: "slipway_max_parallel_drains", set: r.setMaxDrains},
		{name: "slipway_maintenance_window", set: r.setWindow},
		{name: "slipway_drain_timeout", fallback: "24h", perPool: true, set: timeout(&r.DrainTimeout)},
		{name: "slipway_join_timeout", fallback: "15m", perPool: true, set: timeout(&r.JoinTimeout)},
		{name: "slipway_volume_detach_timeout", fallback: "5m", perPool: true, set: duration(&r.DetachTimeout)},
		{name: "slipway_deregistration_timeout", fallback: "10m", perPool: true, set: duration(&r.DeregistrationTimeout)},
		{name: "slipway_deregistration_delay", perPool: true, set: duration(&r.DeregistrationDelay)},
		{name: "slipway_wait_for_targets", fallback: "true", perPool: true, set: boolean(&r.TargetHealth)},
		{name: "slipway_clc_timeout", fallback: "96h", perPool: true, set: timeout(&r.ControllerTimeout)},

		{name: "update_strategy", set: oneOf(&r.Strategy, Rolling, CLC)},
		{name: "decommission_node_no_schedule_taint", perPool: true, set: func(text string) error {
			r.NoScheduleTaint = text == "true"
			return nil
		}},
		{name: "drain_grace_period", set: force(&forcing.GracePeriod)},
		{name: "drain_force_evict_interval", set: force(&forcing.Interval)},
		{name: "drain_min_pod_lifetime", set: force(&forcing.MinPodLifetime)},
		{name: "drain_min_healthy_sibling_lifetime", set: force(&forcing.MinHealthySiblingLifetime)},
		{name: "drain_min_unhealthy_sibling_lifetime", set: force(&forcing.MinUnhealthySiblingLifetime)},
		{name: "drain_poll_interval", set: duration(&r.PollInterval)},
		{name: "node_max_evict_timeout", set: duration(&r.EvictTimeout)},
	}
}

func (r *Roll) setMaxUnavailable(text string) error {
	if err := amount(&r.MaxUnavailable)(text); err != nil {
		return err
	}
	if r.MaxSurge == (Amount{}) && r.MaxUnavailable == (Amount{}) {
		return errors.New("slipway_max_unavailable and slipway_max_surge are both 0, so no node could be replaced: raise one of them")
	}
	return nil
}

func (r *Roll) setMaxDrains(text string) error {
	if err := amount(&r.MaxDrains)(text); err != nil || r.MaxDrains == (Amount{}) {
		return errors.New("write a count such as 10 or a share such as 25%, above 0")
	}
	return nil
}

func (r *Roll) setWindow(text string) error {
	var err error
	r.Window, err = window.Parse(text)
	return err
}

func amount(field *Amount) func(string) error {
	return func(text string) error {
		number, isShare := strings.CutSuffix(text, "%")
		value, err := strconv.Atoi(strings.TrimSpace(number))
		switch {
		case err != nil || value < 0 || isShare && value > 100:
			return errors.New("write a count such as 3, or a share from 0% to 100%")
		case isShare:
			*field = Amount{Percent: value}
		default:
			*field = Amount{Count: value}
		}
		return nil
	}
}

func timeout(field *time.Duration) func(string) error {
	return func(text string) error {
		if err := duration(field)(text); err != nil || *field == 0 {
			return errors.New("write a duration above 0, such as 90s, 15m or 24h")
		}
		return nil
	}
}
