package secret

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// The reasons for which a reference gives no value, apart from a denial.
const (
	ReasonUnreadable  = "SecretUnreadable"
	ReasonVersionGone = "SecretVersionGone"
)

// mostSources bounds the calls with which every step begins.
const mostSources = 100

// Versions holds a version for each cluster.Reference.Source. It says nothing of the values, so it can be stored.
type Versions map[string]string

// Resolver reads the values that config items refer to, each source once. It is not for concurrent use.
type Resolver struct {
	// Account holds credentials for the cluster's account and region.
	Account aws.Config
	// Masker learns every value before it is returned.
	Masker *Masker
	// Pinned are the versions to read. Of any other source the current one is read.
	Pinned Versions
	// OrCurrent reads the current version in place of a pinned one that is gone.
	OrCurrent bool

	read map[string]reading
}

type reading struct {
	version
	current string
}

// Resolve returns the value as it is, even if that looks like a further reference.
func (r *Resolver) Resolve(ctx context.Context, ref cluster.Reference) (string, error) {
	found, known := r.read[ref.Source()]
	if !known {
		if len(r.read) >= mostSources {
			return "", fault.Invalid(ReasonUnreadable, "a cluster may refer to %d secrets and parameters: keep several values as keys of one secret", mostSources)
		}
		var err error
		if found, err = r.readPinned(ctx, ref); err != nil {
			return "", err
		}
		if r.read == nil {
			r.read = map[string]reading{}
		}
		r.read[ref.Source()] = found
	}
	value, err := found.valueOf(ref)
	r.Masker.Add(value)
	if tree := any(nil); json.Unmarshal([]byte(value), &tree) == nil {
		r.Masker.addMembers(ref.Key, tree)
	}
	return value, err
}

// Versions returns those that have been read, or nil if none has.
func (r *Resolver) Versions() Versions {
	if len(r.read) == 0 {
		return nil
	}
	versions := Versions{}
	for source, found := range r.read {
		versions[source] = found.id
	}
	return versions
}

// Superseded reports whether the version that was read of a source is no longer its current one.
func (r *Resolver) Superseded(source string) bool { return r.read[source].id != r.read[source].current }

// readPinned asks for the current version first: that is nearly always the pinned one, and tells a secret that is gone from a version that is.
func (r *Resolver) readPinned(ctx context.Context, ref cluster.Reference) (reading, error) {
	account := r.Account.Copy()
	account.Region = cmp.Or(ref.Region, account.Region)
	current, exists, err := readVersion(ctx, account, ref, "")
	if err != nil {
		return reading{}, err
	} else if !exists {
		return reading{}, fault.Invalid(ReasonUnreadable, "%s does not exist in %s, has no value, or is scheduled for deletion: create or restore it, or correct the name",
			describe(ref), account.Region)
	}
	id := r.Pinned[ref.Source()]
	if id == "" || id == current.id {
		return reading{current, current.id}, nil
	}
	switch pinned, exists, err := readVersion(ctx, account, ref, id); {
	case err != nil:
		return reading{}, err
	case exists && pinned.id == id:
		return reading{pinned, current.id}, nil
	case r.OrCurrent:
		return reading{current, current.id}, nil
	default:
		return reading{}, fault.Failed(ReasonVersionGone, "%s no longer has version %s, with which this run began: the next run takes the current one", describe(ref), id)
	}
}

// valueOf names no key but the one that was asked for, since the others are a part of the secret.
func (v version) valueOf(ref cluster.Reference) (string, error) {
	if v.binary {
		return "", fault.Invalid(ReasonUnreadable, "%s is binary, and a config item is text: store it as a string, in base64 if need be", describe(ref))
	}
	if ref.Key == "" {
		return v.text, nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(v.text), &members) != nil || members == nil {
		return "", fault.Invalid(ReasonUnreadable, "%s is not a JSON object, so it has no key %q: remove the # and the key to get the whole secret", describe(ref), ref.Key)
	}
	member := string(members[ref.Key])
	switch {
	case member == "" || member == "null":
		return "", fault.Invalid(ReasonUnreadable, "%s has no value for the key %q: add one, or correct the key, which is case-sensitive", describe(ref), ref.Key)
	case strings.HasPrefix(member, `"`):
		_ = json.Unmarshal(members[ref.Key], &member) // It has been parsed as a part of the object.
	}
	return member, nil
}

func describe(ref cluster.Reference) string {
	if ref.Store == cluster.ParameterStore {
		return "parameter " + ref.Name
	}
	return "secret " + ref.Name
}
