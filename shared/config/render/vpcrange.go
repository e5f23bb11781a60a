package render

import (
	"net/netip"
	"slices"

	"github.com/slipway-dev/slipway/shared/model/settings"
)

// VPCRanges lists the ranges that a network stack spells out for its VPC.
func (s *Stack) VPCRanges() (ranges []netip.Prefix) {
	for _, block := range slices.Concat(s.properties("AWS::EC2::VPC", "CidrBlock"), s.properties("AWS::EC2::VPCCidrBlock", "CidrBlock")) {
		if block == nil {
			continue
		}
		if parsed, err := netip.ParsePrefix(block.Value); err == nil {
			ranges = append(ranges, parsed)
		}
	}
	return ranges
}

func (p *pass) offerRange(s *scope) {
	s.missing[valueVPCRange] = "network.yaml is given a range only if it makes a VPC, and the config item " + settings.VPCPoolItem + " is set"
	s.offer(valueVPCRange, p.discovered.VPCRange)
}

// standInForRange is for a check that no run has allocated a range for.
func (p *pass) standInForRange() {
	if p.discovered.VPCRange != "" || !p.has(location{path: networkFile}) {
		return
	}
	if first := p.settings().Group.FirstRange(); first.IsValid() {
		p.discovered.VPCRange = first.String()
	}
}
