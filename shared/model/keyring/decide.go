package keyring

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Action is what a secret needs.
type Action string

// The actions. Renew keeps the key, and Rotate keeps nothing.
const (
	Keep     Action = "keep"
	Generate Action = "generate"
	Renew    Action = "renew"
	Rotate   Action = "rotate"
)

// Decision is an action and its cause.
type Decision struct {
	Action Action
	Reason string
	// Warning says how the value differs from its declaration in a way that only a person may mend.
	Warning string
}

// CannotRotate is the refusal to rotate a CA.
func CannotRotate(name string) error {
	return fault.Invalid("CannotRotate", "secret %s is a CA, and replacing it in one go would cut off all that trusts it: "+
		"declare a second one, have both trusted, then move signed_by and api_access over", name)
}

// Decide compares a declaration with what is stored, which is nil if nothing is. A request, if not empty, asks for one rotation.
func (d Declaration) Decide(stored *Material, issuer Material, request string, now time.Time) (Decision, error) {
	switch {
	case stored == nil:
		return Decision{Action: Generate}, nil
	case stored.Type != d.Type:
		return Decision{}, fault.Invalid("SecretChanged", "secret %s was generated as a %.20s and is now declared as a %s: give the new one another name",
			d.Name, stored.Type, d.Type)
	case request != "" && d.Type == CA:
		return Decision{}, CannotRotate(d.Name)
	case request != "" && request != stored.Request:
		return Decision{Action: Rotate, Reason: "it was asked for"}, nil
	}
	decision := Decision{Action: Keep}
	differs := func(how string) {
		remedy := "rotate it to apply the change"
		if d.Type == CA {
			remedy = "declare a new CA to apply the change"
		}
		decision.Warning = fmt.Sprintf("secret %s %s, and stays so: %s", d.Name, how, remedy)
	}
	if stored.Shape != "" && stored.Shape != d.shape() {
		differs(fmt.Sprintf("was generated as %s, not %s", stored.Shape, d.shape()))
	}
	if d.Type != CA && d.Type != Certificate {
		return decision, nil
	}
	certificate, err := stored.certificate()
	if err != nil {
		return decision, fault.Invalid("SecretDamaged", "secret %s: %w", d.Name, err)
	}
	changed := ""
	if claims(certificate) != claims(d.template(now)) {
		changed = "has other names or usages than are declared"
	} else if parent, err := issuer.certificate(); d.Type == Certificate && (err != nil || certificate.CheckSignatureFrom(parent) != nil) {
		changed = "is not signed by " + d.SignedBy
	}
	switch {
	case !now.Before(d.RenewAt(*stored)):
		decision.Action, decision.Reason = Renew, "its certificate ends on "+certificate.NotAfter.Format(time.DateOnly)
	case changed != "" && (d.Type == CA || d.Group != ""):
		// Members that declare a shared certificate differently would reissue it in turn, for ever.
		differs(changed)
	case changed != "":
		decision.Action, decision.Reason = Renew, "its certificate "+changed
	}
	return decision, nil
}

// RenewAt is when the secret's certificate is due, or zero if it has none.
func (d Declaration) RenewAt(stored Material) time.Time {
	certificate, err := stored.certificate()
	if err != nil {
		return time.Time{}
	}
	return certificate.NotAfter.Add(-time.Duration(d.RenewBefore))
}

// Carry returns the value that an action leads to.
func (d Declaration) Carry(action Action, stored *Material, issuer Material, request string, now time.Time) (next Material, err error) {
	switch action {
	case Keep:
		return *stored, nil
	case Renew:
		next = *stored
		next.Certificate, err = d.certify(next, issuer, now)
	case Generate, Rotate:
		next, err = d.Generate(issuer, now)
		next.Request = request
	}
	if stored != nil {
		next.Serial = stored.Serial + 1
	}
	if action == Rotate && d.Type != Certificate {
		public, _, _ := stored.publicKeys() // A token or key has none.
		next.Previous = cmp.Or(stored.Value, public)
	}
	if err != nil {
		return next, fmt.Errorf("making secret %s: %w", d.Name, err)
	}
	return next, nil
}
