package settings_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

func TestAFaultyGroupSettingSaysWhatToWrite(t *testing.T) {
	for _, test := range [][3]string{
		{settings.VPCPoolItem, "10.1.0.0/8", "without host bits"},
		{settings.VPCPoolItem, "fd00::/8", "IPv4"},
		{settings.VPCPoolItem, "10.0.0.0/8, 10.0.0.0/20", "smaller than one VPC"},
		{settings.VPCPoolItem, ",", "from 1 to 32"},
		{settings.VPCPrefixItem, "8", "from 16 to 28"},
		{settings.PeersItem, "[a, b]", "commas between them"},
		{settings.OnCreateFailureItem, "delete", `"destroy"`},
	} {
		_, err := settings.ForCluster(&cluster.Cluster{ConfigItems: map[string]string{test[0]: test[1]}})
		if err == nil || !strings.Contains(err.Error(), test[0]) || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("%s: %s gives %v", test[0], test[1], err)
		}
	}
}
