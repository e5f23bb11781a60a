package render

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// HostPort is the result of splitHostPort.
type HostPort struct{ Host, Port string }

// PortRange is an element of the result of portRanges.
type PortRange struct{ FromPort, ToPort int }

// IngressRange is an element of the result of sgIngressRanges.
type IngressRange struct {
	CIDR             string
	FromPort, ToPort int
	Protocol         string
}

func splitHostPort(address string) (HostPort, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return HostPort{}, errors.New("the value is not host:port")
	}
	return HostPort{host, port}, nil
}

func extractEndpointHosts(endpoints string) ([]string, error) {
	var hosts []string
	for i, endpoint := range strings.Split(endpoints, ",") {
		if !strings.Contains(endpoint, "://") {
			endpoint = "https://" + endpoint
		}
		parsed, err := url.Parse(endpoint)
		if err != nil {
			return nil, fmt.Errorf("entry %d is neither a URL nor host:port", i+1)
		}
		hosts = append(hosts, parsed.Hostname())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

const portRule = "with ports in rising order from 0 to 65535"

func portRanges(text string) ([]PortRange, error) {
	var ranges []PortRange
	for i, entry := range strings.Split(text, ",") {
		ports, ok := parsePorts(entry)
		if !ok || !strings.Contains(entry, "-") {
			return nil, fmt.Errorf("entry %d is not from-to, %s", i+1, portRule)
		}
		ranges = append(ranges, ports)
	}
	return ranges, nil
}

func parsePorts(text string) (PortRange, bool) {
	first, last, _ := strings.Cut(text, "-")
	if first == text {
		last = first
	}
	from, fromErr := strconv.Atoi(first)
	to, toErr := strconv.Atoi(last)
	return PortRange{from, to}, fromErr == nil && toErr == nil && from <= to && to <= 65535 && !strings.Contains(last, "-")
}

func sgIngressRanges(text string) ([]IngressRange, error) {
	var ranges []IngressRange
	for i, entry := range strings.Split(text, ",") {
		protocol := "tcp"
		if strings.HasPrefix(entry, "tcp:") || strings.HasPrefix(entry, "udp:") {
			protocol, entry, _ = strings.Cut(entry, ":")
		}
		cidr, portText, _ := strings.Cut(entry, ":")
		network, err := parseNetwork(cidr)
		ports, ok := parsePorts(portText)
		if err != nil || !ok {
			return nil, fmt.Errorf("entry %d is not [tcp:|udp:]<IPv4 range>:port[-port], %s", i+1, portRule)
		}
		ranges = append(ranges, IngressRange{network.String(), ports.FromPort, ports.ToPort, protocol})
	}
	return ranges, nil
}

func parseNetwork(cidr string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return prefix, errors.New("the value is not an address range such as 10.0.0.0/16")
	}
	return prefix.Masked(), nil
}

func stupsNATSubnets(cidr string) ([]string, error) {
	network, err := parseNetwork(cidr)
	if err != nil {
		return nil, err
	}
	if !network.Addr().Is4() || network.Bits() < 1 || network.Bits() > 24 {
		return nil, errors.New("the range must be IPv4, from /1 to /24")
	}
	secondQuarter := binary.BigEndian.Uint32(network.Addr().AsSlice()) + 1<<(30-network.Bits())
	var subnets []string
	for i := range uint32(3) {
		subnets = append(subnets, net.IP(binary.BigEndian.AppendUint32(nil, secondQuarter+16*i)).String()+"/28")
	}
	return subnets, nil
}

// nthAddressFromCIDR changes only the last byte, as CLM does: running clusters hold the addresses that it gave.
func nthAddressFromCIDR(cidr string, n int) (string, error) {
	network, err := parseNetwork(cidr)
	if err != nil {
		return "", err
	}
	address := net.IP(network.Addr().AsSlice())
	address[len(address)-1] += byte(max(n, 0))
	return address.String(), nil
}

func nodeCIDRMaxNodes(nodeMask, reserved int64) (int64, error) {
	return nodeCIDRMaxNodesPodCIDR(16, nodeMask, reserved)
}

var errNodeMask = errors.New("the node mask must be from 24 to 28")

func nodeCIDRMaxNodesPodCIDR(podMask, nodeMask, reserved int64) (int64, error) {
	switch {
	case podMask < 14 || podMask > 16:
		return 0, errors.New("the pod mask must be from 14 to 16")
	case nodeMask < 24 || nodeMask > 28:
		return 0, errNodeMask
	}
	return 1<<(nodeMask-podMask) - reserved, nil
}

func nodeCIDRMaxPods(nodeMask, extra int64) (int64, error) {
	const kubeletLimit = 110
	if nodeMask < 24 || nodeMask > 28 {
		return 0, errNodeMask
	}
	return min(kubeletLimit, 1<<(31-nodeMask)+extra), nil
}
