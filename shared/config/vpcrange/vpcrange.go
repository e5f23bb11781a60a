// Package vpcrange hands out the IPv4 ranges of clusters' VPCs.
package vpcrange

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

// ledgers has one item, so that one conditional write rules out an overlap even between pools and sizes that differ.
var ledgers = store.Declare[ledger]("vpc-ranges", 1)

const ledgerKey = "all"

// ledger holds the ranges by cluster ID.
type ledger map[string]netip.Prefix

// Request asks for a cluster's range.
type Request struct {
	Cluster string
	Pool    []netip.Prefix
	Bits    int
	// Built is the range of the cluster's VPC, if that exists. Occupied are those of other VPCs.
	Built    netip.Prefix
	Occupied []netip.Prefix
}

// Allocate returns the cluster's range, and takes the first free one if it has none. A range
// changes only while no VPC has been built on it, and only if another VPC has appeared there.
func Allocate(ctx context.Context, table store.Table, request Request) (netip.Prefix, error) {
	all, err := ledgers.Update(ctx, table, ledgerKey, func(all *ledger) error {
		if *all == nil {
			*all = ledger{}
		}
		chosen, err := all.choose(request)
		(*all)[request.Cluster] = chosen
		return err
	})
	return all[request.Cluster], err
}

func (l ledger) choose(request Request) (netip.Prefix, error) {
	held, holds := l[request.Cluster]
	switch {
	case request.Built.IsValid():
		return request.Built, nil
	case holds && (len(request.Pool) == 0 || !slices.ContainsFunc(request.Occupied, held.Overlaps)):
		return held, nil
	}
	others := maps.Clone(l)
	delete(others, request.Cluster)
	free, found := FirstFree(request.Pool, request.Bits, slices.AppendSeq(slices.Clone(request.Occupied), maps.Values(others)))
	if !found {
		return free, fault.Invalid("PoolExhausted", "every /%d in %v overlaps a cluster or a VPC: add a block to %s, or raise %s",
			request.Bits, request.Pool, settings.VPCPoolItem, settings.VPCPrefixItem)
	}
	return free, nil
}

// FirstFree finds the lowest range, in the first block that has one, which overlaps nothing taken.
func FirstFree(pool []netip.Prefix, bits int, taken []netip.Prefix) (netip.Prefix, bool) {
	for _, block := range pool {
		for at := start(block); bits >= block.Bits() && at < end(block); {
			var address [4]byte
			binary.BigEndian.PutUint32(address[:], uint32(at)) //nolint:gosec // It lies within the block.
			candidate := netip.PrefixFrom(netip.AddrFrom4(address), bits)
			i := slices.IndexFunc(taken, candidate.Overlaps)
			if i < 0 {
				return candidate, true
			}
			at = max(end(candidate), end(taken[i]))
		}
	}
	return netip.Prefix{}, false
}

func start(block netip.Prefix) int64 {
	return int64(binary.BigEndian.Uint32(block.Masked().Addr().AsSlice()))
}

func end(block netip.Prefix) int64 { return start(block) + 1<<(32-block.Bits()) }

// Of returns the cluster's range, which is invalid if it has none.
func Of(ctx context.Context, table store.Table, cluster string) (netip.Prefix, error) {
	all, _, err := ledgers.Get(ctx, table, ledgerKey)
	return all[cluster], err
}

// Free returns the cluster's range, if any, to its pool.
func Free(ctx context.Context, table store.Table, cluster string) error {
	_, err := ledgers.Update(ctx, table, ledgerKey, func(all *ledger) error {
		delete(*all, cluster)
		return nil
	})
	if err != nil {
		return fmt.Errorf("freeing the VPC's range: %w", err)
	}
	return nil
}
