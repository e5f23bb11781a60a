package registry

import (
	"context"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// claims make names unique: each is an item, written in one commit with the record that uses it.
var claims = store.Declare[claim]("claim", 1)

type claim struct {
	Cluster string `json:"cluster"`
	// Provider lets a lost record's replacement be checked.
	Provider string `json:"provider"`
}

// nameClaim serves IDs and aliases alike, because commands accept either.
func nameClaim(name string) string { return "name/" + name }

// claimsOf maps the key of each claim that a record needs to the field that it comes from.
func claimsOf(c *cluster.Cluster) map[string]string {
	if c.ID == "" {
		return nil
	}
	keys := map[string]string{nameClaim(c.Alias): "alias"}
	keys[nameClaim(c.ID)] = "id"
	if c.Served() {
		keys["stack/"+c.InfrastructureAccount+"/"+c.Region+"/"+c.LocalID] = "local_id"
	}
	return keys
}

// TakenError names the cluster that has a name which another asked for.
type TakenError struct{ Field, Holder string }

func (e *TakenError) Error() string {
	return e.Field + " " + ErrTaken.Error() + " by cluster " + e.Holder + ": choose another, or first change or delete that record"
}

func (e *TakenError) Unwrap() error { return ErrTaken }

// moveClaims returns the writes that take a cluster from one record's claims to another's. Either may be empty.
func (r Registry) moveClaims(ctx context.Context, before, after *cluster.Cluster) ([]store.Write, error) {
	var writes []store.Write
	had, needs := claimsOf(before), claimsOf(after)
	for _, key := range slices.Sorted(maps.Keys(needs)) {
		if had[key] != "" && cluster.SameProvider(before.Provider, after.Provider) {
			continue
		}
		held, version, err := claims.Get(ctx, r.Table, key)
		if err != nil {
			return nil, err
		}
		if held.Cluster != "" && held.Cluster != after.ID {
			// A claim outlives a record that was damaged, and then deleted or replaced.
			holder, _, _, err := r.readRecord(ctx, held.Cluster)
			if err != nil && fault.ReasonOf(err) == "" {
				return nil, err
			}
			if err != nil || claimsOf(&holder.Cluster)[key] != "" {
				return nil, fault.Refused("NameTaken", "cluster %s: %w", after.ID, &TakenError{Field: needs[key], Holder: held.Cluster})
			}
		}
		write, err := claims.Put(key, version, claim{Cluster: after.ID, Provider: cluster.CLMProvider(after.Provider)})
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	for key := range had {
		if needs[key] != "" {
			continue
		}
		held, version, err := claims.Get(ctx, r.Table, key)
		if err != nil {
			return nil, err
		}
		if held.Cluster == before.ID {
			writes = append(writes, store.Write{Item: store.Item{Kind: claims.Name, Key: key, Version: version}, Delete: true})
		}
	}
	return writes, nil
}

// checkClaimed makes sure that a record names the resources that its ID stood for before.
func (r Registry) checkClaimed(ctx context.Context, c *cluster.Cluster) error {
	for key, field := range claimsOf(c) {
		held, _, err := claims.Get(ctx, r.Table, key)
		if err != nil {
			return err
		}
		if held != (claim{Cluster: c.ID, Provider: cluster.CLMProvider(c.Provider)}) && (field != "alias" || c.IsEKS()) {
			return fault.Refused("ClusterIsLive", "cluster %s exists in AWS, and its record is lost: "+
				"write it with the infrastructure_account, region, local_id, provider and alias that it had", c.ID)
		}
	}
	return nil
}
