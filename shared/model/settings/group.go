package settings

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The items for clusters that are launched together.
const (
	VPCPoolItem         = "slipway_vpc_pool"
	VPCPrefixItem       = "slipway_vpc_prefix_length"
	PeersItem           = "slipway_peers"
	OnCreateFailureItem = "slipway_on_create_failure"
)

// OnFailure says what becomes of a first launch that fails.
type OnFailure string

// The values of slipway_on_create_failure.
const (
	Keep    OnFailure = "keep"
	Destroy OnFailure = "destroy"
)

// Group holds the settings for VPC ranges, peering and failed launches.
type Group struct {
	// Pool holds the blocks from which a VPC's range is taken, and Bits the length of that range's prefix.
	Pool []netip.Prefix
	Bits int
	// Peers are aliases or IDs. They may include the cluster's own.
	Peers           []string
	OnCreateFailure OnFailure
}

// The limits of EC2.
const (
	widestVPC    = 16
	narrowestVPC = 28
	mostPeers    = 125
)

const mostBlocks = 32

var peerName = regexp.MustCompile(`^[\w.:-]{1,255}$`)

func (g *Group) items() []item {
	return []item{
		// First, as the pool is checked against it.
		{name: VPCPrefixItem, fallback: strconv.Itoa(widestVPC), set: g.setBits},
		{name: VPCPoolItem, set: g.setPool},
		{name: PeersItem, set: g.setPeers},
		{name: OnCreateFailureItem, fallback: string(Keep), set: oneOf(&g.OnCreateFailure, Keep, Destroy)},
	}
}

func (g *Group) setBits(text string) error {
	bits, err := strconv.Atoi(strings.TrimPrefix(text, "/"))
	if err != nil || bits < widestVPC || bits > narrowestVPC {
		return errors.New("write a number from 16 to 28")
	}
	g.Bits = bits
	return nil
}

func (g *Group) setPool(text string) error {
	var pool []netip.Prefix
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		block, err := netip.ParsePrefix(field)
		switch {
		case err != nil || !block.Addr().Is4() || block != block.Masked():
			return errors.New("write IPv4 blocks without host bits and with commas between them, such as 10.64.0.0/10")
		case g.Bits > 0 && block.Bits() > g.Bits:
			return errors.New("a block is smaller than one VPC: widen it, or raise " + VPCPrefixItem)
		}
		pool = append(pool, block)
	}
	if len(pool) == 0 || len(pool) > mostBlocks {
		return errors.New("write from 1 to 32 blocks")
	}
	g.Pool = pool
	return nil
}

func (g *Group) setPeers(text string) error {
	var names []string
	if err := nameList(&names, peerName, "shop,search")(text); err != nil {
		return err
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > mostPeers+1 {
		return errors.New("EC2 lets a VPC have at most 125 peers")
	}
	g.Peers = names
	return nil
}

// FirstRange is the pool's lowest range. It is invalid if there is no pool.
func (g Group) FirstRange() netip.Prefix {
	if len(g.Pool) == 0 || g.Bits == 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(g.Pool[0].Addr(), g.Bits)
}
