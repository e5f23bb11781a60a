package vpcrange_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/vpcrange"
)

func blocks(text string) (parsed []netip.Prefix) {
	for field := range strings.FieldsSeq(text) {
		parsed = append(parsed, netip.MustParsePrefix(field))
	}
	return parsed
}

func TestARangeIsFixedOnceBuiltOnAndFreeAfterwards(t *testing.T) {
	table := &store.Memory{}
	const pool = "10.0.0.0/15 192.168.0.0/16"
	for _, step := range []struct{ promise, cluster, pool, built, occupied, free, want string }{
		{promise: "the first is the lowest", cluster: "a", pool: pool, want: "10.0.0.0/16"},
		{promise: "asking again changes nothing", cluster: "a", pool: "172.16.0.0/12", want: "10.0.0.0/16"},
		{promise: "it outlasts its pool", cluster: "a", want: "10.0.0.0/16"},
		{promise: "a VPC that came first wins", cluster: "a", pool: pool, occupied: "10.0.7.0/24", want: "10.1.0.0/16"},
		{promise: "one that came later does not", cluster: "a", pool: pool, built: "10.1.0.0/16", occupied: "10.1.0.0/24", want: "10.1.0.0/16"},
		{promise: "a VPC without an entry is adopted", cluster: "b", pool: pool, built: "10.0.0.0/20", want: "10.0.0.0/20"},
		{promise: "the next block follows", cluster: "c", pool: pool, want: "192.168.0.0/16"},
		{promise: "a full pool is refused", cluster: "d", pool: pool, want: "PoolExhausted"},
		{promise: "a freed range is used again", cluster: "d", pool: pool, free: "a", want: "10.1.0.0/16"},
	} {
		if err := vpcrange.Free(t.Context(), table, step.free); err != nil {
			t.Fatal(err)
		}
		built, _ := netip.ParsePrefix(step.built)
		allocated, err := vpcrange.Allocate(t.Context(), table,
			vpcrange.Request{Cluster: step.cluster, Pool: blocks(step.pool), Bits: 16, Built: built, Occupied: blocks(step.occupied)})
		if allocated.String() != step.want && fault.ReasonOf(err) != step.want {
			t.Fatalf("%s: got %s and %v, want %s", step.promise, allocated, err, step.want)
		}
	}
}

func TestTheFirstFreeRangeIsThatOfASearchOneByOne(t *testing.T) {
	// At the top of the address space, where a sum could overflow.
	at := func(third, bits int) netip.Prefix {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{255, 255, byte(third), 0}), bits).Masked()
	}
	rapid.Check(t, func(t *rapid.T) {
		taken := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) netip.Prefix {
			return at(rapid.IntRange(0, 255).Draw(t, "third"), rapid.IntRange(16, 26).Draw(t, "bits"))
		}), 0, 12).Draw(t, "taken")
		bits := rapid.IntRange(16, 24).Draw(t, "size")
		var want netip.Prefix
		for third := 255; third >= 0; third-- {
			if !slices.ContainsFunc(taken, at(third, bits).Overlaps) {
				want = at(third, bits)
			}
		}
		if got, found := vpcrange.FirstFree([]netip.Prefix{at(0, 16)}, bits, taken); got != want || found != want.IsValid() {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
