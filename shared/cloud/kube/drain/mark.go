package drain

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Stage is how far a node is on its way out.
type Stage string

const (
	// Staying nodes are only kept from the autoscaler, which would take a surge for waste.
	Staying Stage = "staying"
	// Pending nodes are tainted too, so that evicted pods go elsewhere.
	Pending Stage = "pending"
	// Draining nodes are cordoned too, and once Emptied are kept out of load balancers.
	Draining Stage = "draining"
	// Delegated nodes are handed to the Cluster Lifecycle Controller.
	Delegated Stage = "delegated"
)

// Mark is all that Slipway remembers about a node. It is stored on the node. The zero value is no mark.
type Mark struct {
	Stage Stage `json:"stage"`
	// Repel keeps new pods away, where the taint would only discourage them.
	Repel bool `json:"repel,omitempty"`
	// Unlabelled leaves lifecycle-status alone, because it would set a second drainer to work.
	Unlabelled bool `json:"unlabelled,omitempty"`
	// NoReplacement tells the Cluster Lifecycle Controller that the pool is going away.
	NoReplacement bool `json:"noReplacement,omitempty"`
	// Shielded keeps Karpenter from draining the node too.
	Shielded bool `json:"shielded,omitempty"`

	// Started is when the node was first drained, and Attempt when the current try began.
	Started time.Time `json:"started,omitzero"`
	Attempt time.Time `json:"attempt,omitzero"`
	// Advanced is about when a pod was last evicted in that try.
	Advanced time.Time `json:"advanced,omitzero"`
	// Deferred is when the node was sent to the back of the queue.
	Deferred time.Time `json:"deferred,omitzero"`
	// Moved is for the current try, and Replaced is when all its pods were seen to have been made again.
	Moved    Moved     `json:"moved,omitempty"`
	Replaced time.Time `json:"replaced,omitzero"`
	// Emptied is when they were seen to be ready elsewhere.
	Emptied time.Time `json:"emptied,omitzero"`
	// Forced is when a pod on it was last deleted against its budget.
	Forced time.Time `json:"forced,omitzero"`
}

// LastAdvance is about when the current try last got anywhere.
func (m Mark) LastAdvance() time.Time {
	if m.Advanced.After(m.Attempt) {
		return m.Advanced
	}
	return m.Attempt
}

// Lasting is what is left of a mark when a roll stops. Without its shield, Karpenter would carry the roll on by its own rules.
func (m Mark) Lasting() Mark {
	if !m.Shielded {
		return Mark{}
	}
	return Mark{Stage: Staying, Shielded: true}
}

// The keys on a Node. All but the first are read by other controllers.
const (
	MarkAnnotation = "slipway.dev/roll"
	PendingTaint   = "decommission-pending"
	// RepellingTaint has a prefix that Cluster Autoscaler leaves out when it takes a node as the template for new ones.
	RepellingTaint = "status-taint.cluster-autoscaler.kubernetes.io/" + PendingTaint
	// LeavingLabel keeps placeholders away.
	LeavingLabel = "slipway.dev/leaving"
	// ShieldedLabel lets people find the nodes whose ShieldAnnotation is Slipway's.
	ShieldedLabel       = "slipway.dev/shielded"
	StatusLabel         = "lifecycle-status"
	ReplacementLabel    = "cluster-lifecycle-controller.zalan.do/replacement-strategy"
	ScaleDownAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	ShieldAnnotation    = "karpenter.sh/do-not-disrupt"
	startAnnotation     = "cluster-lifecycle-manager.zalando.org/drain-start"
	forcedAnnotation    = "cluster-lifecycle-manager.zalando.org/last-forced-drain"

	statusReady    = "ready"
	statusPending  = "decommission-pending"
	statusDraining = "draining"
	markFormat     = 1
)

// LabelledDraining reports whether some drainer, Slipway or another, has labelled the node as its own.
func (n *Node) LabelledDraining() bool { return n.Labels[StatusLabel] == statusDraining }

// Reopened reports whether someone has uncordoned the node in the middle of its drain.
func (n *Node) Reopened() bool { return n.Mark.Stage == Draining && !n.Cordoned }

// Anew starts another try, whose mark cordons again. The pods that came meanwhile would otherwise pass
// for ones that defy the cordon, and get no time to stop.
func (m Mark) Anew(now time.Time) Mark {
	m.Attempt, m.Replaced, m.Emptied = now.UTC().Truncate(time.Second), time.Time{}, time.Time{}
	return m
}

// storedMark is a Mark with what it changed.
type storedMark struct {
	Format int `json:"format"`
	Mark
	Labels      changes `json:"labels,omitempty"`
	Annotations changes `json:"annotations,omitempty"`
	Tainted     bool    `json:"tainted,omitempty"`
	Cordoned    bool    `json:"cordoned,omitempty"`
}

type changes map[string]change

type change struct {
	From *string `json:"from,omitempty"`
	To   string  `json:"to"`
}

func (c changes) set(values map[string]string, key, value string) {
	old, had := values[key]
	if had && old == value {
		return
	}
	made := change{To: value}
	if had {
		made.From = &old
	}
	c[key], values[key] = made, value
}

// undo leaves alone what someone else has changed since.
func (c changes) undo(values map[string]string) {
	for key, made := range c {
		switch {
		case values[key] != made.To:
		case made.From == nil:
			delete(values, key)
		default:
			values[key] = *made.From
		}
	}
}

func readMark(node *corev1.Node) (storedMark, error) {
	var stored storedMark
	text, marked := node.Annotations[MarkAnnotation]
	if !marked {
		return stored, nil
	}
	if err := json.Unmarshal([]byte(text), &stored); err != nil || stored.Format != markFormat {
		return stored, fault.Invalid("UnreadableMark", "node %s: the annotation %s is not in format %d; use the Slipway that wrote it, or remove it",
			node.Name, MarkAnnotation, markFormat)
	}
	// Someone who takes the label off makes the shield their own.
	if _, labelled := stored.Labels[ShieldedLabel]; labelled && node.Labels[ShieldedLabel] == "" {
		delete(stored.Annotations, ShieldAnnotation)
	}
	return stored, nil
}

// writeMark undoes the node's mark and applies another.
func writeMark(node *corev1.Node, mark Mark) error {
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	old, err := readMark(node)
	if err != nil {
		return err
	}
	old.undo(node)
	if mark.Stage == "" {
		return nil
	}
	stored := storedMark{Format: markFormat, Mark: mark, Labels: changes{}, Annotations: changes{}}
	stored.apply(node)
	text, err := json.Marshal(stored)
	node.Annotations[MarkAnnotation] = string(text)
	return err
}

func (s *storedMark) undo(node *corev1.Node) {
	delete(node.Annotations, MarkAnnotation)
	if s.Stage == Delegated && node.Labels[StatusLabel] == statusDraining {
		return // The controller has begun, and will finish.
	}
	s.Labels.undo(node.Labels)
	s.Annotations.undo(node.Annotations)
	if s.Tainted {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isPendingTaint)
	}
	if s.Cordoned {
		node.Spec.Unschedulable = false
	}
}

func (s *storedMark) apply(node *corev1.Node) {
	if s.Shielded {
		s.Annotations.set(node.Annotations, ShieldAnnotation, "true")
	}
	if _, ours := s.Annotations[ShieldAnnotation]; ours {
		s.Labels.set(node.Labels, ShieldedLabel, "true")
	}
	if s.Stage != Delegated {
		s.Annotations.set(node.Annotations, ScaleDownAnnotation, "true")
	}
	if s.Stage == Staying {
		return
	}
	s.taint(node)
	s.label(node)
	if s.Stage != Draining {
		return
	}
	s.Cordoned, node.Spec.Unschedulable = !node.Spec.Unschedulable, true
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; !excluded && !s.Emptied.IsZero() {
		s.Labels.set(node.Labels, corev1.LabelNodeExcludeBalancers, "true")
	}
	// A drain that CLM began keeps its clock.
	if earlier, err := time.Parse(time.RFC3339, node.Annotations[startAnnotation]); err == nil && earlier.Before(s.Started) {
		s.Started = earlier
	}
	s.Annotations.set(node.Annotations, startAnnotation, s.Started.UTC().Format(time.RFC3339))
	if !s.Forced.IsZero() {
		s.Annotations.set(node.Annotations, forcedAnnotation, s.Forced.UTC().Format(time.RFC3339))
	}
}

func (s *storedMark) taint(node *corev1.Node) {
	if !slices.ContainsFunc(node.Spec.Taints, isPendingTaint) {
		s.Tainted, node.Spec.Taints = true, append(node.Spec.Taints, s.taints()...)
	}
}

func (m Mark) taints() []corev1.Taint {
	taint := corev1.Taint{Key: PendingTaint, Value: "rolling-upgrade", Effect: corev1.TaintEffectPreferNoSchedule}
	switch {
	case !m.Repel:
		return []corev1.Taint{taint}
	case m.Stage == Delegated:
		taint.Effect = corev1.TaintEffectNoSchedule // As the controller and its autoscaler know it.
		return []corev1.Taint{taint}
	default:
		return []corev1.Taint{taint, {Key: RepellingTaint, Value: taint.Value, Effect: corev1.TaintEffectNoSchedule}}
	}
}

func (s *storedMark) label(node *corev1.Node) {
	if s.Stage != Delegated {
		s.Labels.set(node.Labels, LeavingLabel, "true")
	}
	if s.NoReplacement {
		s.Labels.set(node.Labels, ReplacementLabel, "none")
	}
	switch status := node.Labels[StatusLabel]; {
	case s.Unlabelled:
	case s.Stage == Draining:
		s.Labels.set(node.Labels, StatusLabel, statusDraining)
	case status == "" || status == statusReady:
		s.Labels.set(node.Labels, StatusLabel, statusPending)
	}
}

func isPendingTaint(taint corev1.Taint) bool {
	return taint.Key == PendingTaint || taint.Key == RepellingTaint
}
